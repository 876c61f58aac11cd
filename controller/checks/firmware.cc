#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text.h"
#include "controller/checks/check.h"

namespace railcheck {
namespace {

using Patterns = google::protobuf::RepeatedPtrField<std::string>;

// One part's value of a fact, and the class of hardware in which it should be the same.
struct Reading {
  Part part;
  HostId host = kNone;
  std::string like;
  const std::string* value = nullptr;  // Empty if it is unset.
  const Unknowns* unknowns = nullptr;
  bool like_unknown = false;  // It is in a class of its own only for want of facts.
};

struct Fact {
  const char* field;  // In the agent's facts, and under `expect`.
  const char* noun;
  const char* action;
  bool minority_fails = false;
  const char* like = "like host";
  const char* likes = "";
};

// For each class, the hosts that have each value.
using HostsByValue = std::map<std::string, std::map<std::string, std::set<HostId>>>;

void Compare(const Fact& fact, const Patterns& expected, const std::vector<Reading>& readings,
             Sheet& sheet) {
  Census<std::string> census;
  HostsByValue hosts;
  for (const Reading& reading : readings) {
    if (reading.value->empty()) continue;
    census.Add(reading.like, *reading.value);
    hosts[reading.like][*reading.value].insert(reading.host);
  }
  std::map<std::string, std::optional<Census<std::string>::Majority>> majorities;
  for (const auto& [like, values] : hosts) majorities[like] = census.Of(like);
  for (const Reading& reading : readings) {
    const std::string& value = *reading.value;
    const auto matches = [&](const std::string& pattern) {
      return fnmatch(pattern.c_str(), value.c_str(), 0) == 0;
    };
    const auto& most = majorities[reading.like];
    const auto defect = [&](const std::string& contrast, bool fails) {
      return Observation{.parts = {reading.part},
                         .problem = absl::StrCat("the ", fact.noun, " is ", value, contrast),
                         .action = fact.action,
                         .fails = fails};
    };
    if (value.empty()) {
      sheet.Missing(reading.part, *reading.unknowns, {fact.field});
    } else if (expected.empty() && reading.like_unknown) {
      sheet.NoLike(reading.part);
    } else if (expected.empty() ? most && most->value == value
                                : std::ranges::any_of(expected, matches)) {
      sheet.Pass(reading.part);
    } else if (!expected.empty()) {
      sheet.Fail(defect(
          absl::StrCat(", and `expect.", fact.field, "` is ", absl::StrJoin(expected, " or ")),
          true));
    } else if (most) {
      const int64_t count = hosts[reading.like][most->value].size();
      sheet.Fail(
          defect(absl::StrCat(", and ", most->value, " on ", Count(count, fact.like, fact.likes)),
                 fact.minority_fails));
    } else {
      sheet.Warn({{reading.part},
                  absl::StrCat("the ", fact.noun, " has ", hosts[reading.like].size(),
                               " values, and no majority"),
                  absl::StrCat("Say which is right with `expect.", fact.field, "`."),
                  {value}});
    }
  }
}

std::vector<Reading> OfPorts(const Inventory& inventory,
                             const std::string& (v1::PortFacts::*field)() const,
                             std::string (*like)(const PortView&)) {
  std::vector<Reading> readings;
  readings.reserve(inventory.ports.size());
  for (const PortView* port : inventory.ports)
    readings.push_back({port->part(), port->plan->host, like(*port), &(port->facts->*field)(),
                        &port->facts->unknowns(), inventory.IsOfUnknownModel(*port->host)});
  return readings;
}

std::vector<Reading> OfHosts(const Inventory& inventory,
                             const std::string& (v1::HostFacts::*field)() const) {
  std::vector<Reading> readings;
  readings.reserve(inventory.hosts.size());
  for (const HostView& host : inventory.hosts)
    readings.push_back({host.part(), host.id, host.facts->model(), &(host.facts->*field)(),
                        &host.facts->unknowns(), inventory.IsOfUnknownModel(*host.facts)});
  return readings;
}

void Nic(const Inventory& inventory, Sheet& sheet) {
  const auto like = [](const PortView& port) {
    return absl::StrCat(
        port.facts->driver(), "/",
        port.facts->has_board_id() ? port.facts->board_id() : absl::StrCat(port.plan->link_bps));
  };
  // A NIC's like are those of its board, in any server.
  const bool any_board = std::ranges::any_of(
      inventory.ports, [](const PortView* port) { return port->facts->has_board_id(); });
  std::vector<Reading> readings = OfPorts(inventory, &v1::PortFacts::firmware, like);
  for (Reading& reading : readings)
    reading.like_unknown = any_board && FindUnknown(*reading.unknowns, {"board_id"}) != nullptr;
  Compare(
      {"firmware", "NIC firmware", "Flash the right firmware, and reset the NIC or reboot.", true},
      inventory.expect().firmware(), readings, sheet);
}

void BoardId(const Inventory& inventory, Sheet& sheet) {
  Compare({"board_id", "NIC's board id",
           "Check that the right NIC is fitted. If both are, list them under `expect.board_id`."},
          inventory.expect().board_id(),
          OfPorts(inventory, &v1::PortFacts::board_id,
                  [](const PortView& port) { return port.Slot(); }),
          sheet);
}

void Driver(const Inventory& inventory, Sheet& sheet) {
  const auto like = [](const PortView& port) {
    return absl::StrCat(port.host->model(), "/", port.facts->driver());
  };
  Compare(
      {"driver_version", "driver's version", "Install the right driver, and reload it or reboot."},
      inventory.expect().driver_version(), OfPorts(inventory, &v1::PortFacts::driver_version, like),
      sheet);
}

void Kernel(const Inventory& inventory, Sheet& sheet) {
  Compare({"kernel", "kernel", "Boot the right kernel."}, inventory.expect().kernel(),
          OfHosts(inventory, &v1::HostFacts::kernel), sheet);
}

void RdmaCore(const Inventory& inventory, Sheet& sheet) {
  Compare({"rdma_core", "version of rdma-core", "Install the right rdma-core packages."},
          inventory.expect().rdma_core(), OfHosts(inventory, &v1::HostFacts::rdma_core), sheet);
}

// A switch's like run the same software in the same tier.
void SwitchVersion(const Inventory& inventory, Sheet& sheet) {
  const Unknowns none;
  std::vector<Reading> readings;
  for (const v1::SwitchFacts& facts : inventory.switches->first().reading().switches()) {
    const SwitchId node = inventory.fabric.FindSwitch(facts.name());
    if (node == kNone) continue;
    if (facts.version().empty()) {
      sheet.Unknown(Part::Switch(node), facts.problem().empty() ? "the switch gives no version"
                                                                : "its switch could not be read");
    } else {
      readings.push_back({Part::Switch(node), node,
                          absl::StrCat(facts.system(), "/", inventory.fabric.node(node).tier),
                          &facts.version(), &none});
    }
  }
  Compare({"switch_version", "switch's software", "Install the right software on the switch.",
           false, "like switch", "like switches"},
          inventory.expect().switch_version(), readings, sheet);
}

}  // namespace

std::vector<Check> FirmwareChecks() {
  return {
      {"firmware.nic", "the NICs' firmware", "firmware", Check::kSetting, Nic},
      {"firmware.board", "the NICs' model", "board_id", Check::kSetting, BoardId},
      {"firmware.driver", "the NIC driver's version", "driver_version", Check::kSetting, Driver},
      {"firmware.kernel", "the kernel's version", "kernel", Check::kSetting, Kernel},
      {"firmware.rdma_core", "rdma-core's version", "rdma_core", Check::kSetting, RdmaCore},
      {"switch.version", "the switches' software", "switch_version", Check::kSetting,
       SwitchVersion}};
}

}  // namespace railcheck
