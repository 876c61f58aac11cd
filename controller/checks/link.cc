// A port that is down, slow, short of MTU or without a GID is HostProblems' finding, since it also
// decides what can be probed. In a run it is only counted here.

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/checks/check.h"
#include "controller/diagnosis/wording.h"
#include "controller/topology/shared_leaves.h"

namespace railcheck {
namespace {

// Boots and switch reloads take a link down a few times, and they do so to its peers as well.
constexpr uint32_t kPastFlapsAllowed = 5;

bool HasPlannedSpeed(const PortView& port) {
  return std::abs(port.facts->speed_gbps() * 1e9 - port.plan->link_bps) <=
         0.01 * port.plan->link_bps;
}

// Those that cost a bond its planned speed, as a run names them.
std::vector<Part> LaggingMembers(const PortView& port, bool only_down) {
  std::vector<Part> lagging;
  const auto& members = port.facts->members();
  if (!port.facts->has_speed_gbps() || HasPlannedSpeed(port)) return lagging;
  for (int i = 0; i < members.size(); ++i) {
    const bool is_down = members[i].has_up() && !members[i].up();
    const bool is_slow =
        members[i].has_speed_gbps() &&
        members[i].speed_gbps() * 1e9 < 0.99 * port.plan->link_bps / members.size();
    if (!is_down && is_slow && only_down) return {};
    if (is_down || is_slow) lagging.push_back(port.PartOf(i));
  }
  if (std::ssize(lagging) == members.size()) lagging.clear();
  return lagging;
}

Observation WrongSpeedOf(const PortView& port, std::vector<Part> members, bool are_down) {
  const double gbps = port.facts->speed_gbps();
  const char* subject = are_down ? "down, so its bond" : members.empty() ? "it" : "its bond";
  if (members.empty()) members.push_back(port.part());
  return {.parts = std::move(members),
          .problem = absl::StrCat(subject, " reports ", FormatRate(gbps * 1e9),
                                  "; `link_speed` is ", FormatRate(port.plan->link_bps)),
          .action = are_down ? "Check that member's cable and switch port." : kMendPortSpeed,
          .measures = {{Quantity::kLinkSpeed, gbps}}};
}

void State(const Inventory& inventory, Sheet& sheet) {
  for (const PortView* port : inventory.ports) {
    if (!port->facts->has_state()) {
      sheet.Unknown(port->part(), "the device could not be queried");
    } else if (!inventory.is_of_a_run && !LaggingMembers(*port, /*only_down=*/true).empty()) {
      sheet.Fail(WrongSpeedOf(*port, LaggingMembers(*port, /*only_down=*/true), /*are_down=*/true));
    } else if (port->is_up()) {
      sheet.Pass(port->part());
    } else {
      sheet.FailedElsewhere(port->part());
    }
  }
}

void Speed(const Inventory& inventory, Sheet& sheet) {
  for (const PortView* port : inventory.ports) {
    if (!port->is_up()) {
      sheet.NotApplicable(port->part());
    } else if (!port->facts->has_speed_gbps()) {
      sheet.Unknown(port->part(), "neither the netdev nor the device gives a speed");
    } else if (HasPlannedSpeed(*port)) {
      sheet.Pass(port->part());
    } else if (inventory.is_of_a_run || !LaggingMembers(*port, /*only_down=*/true).empty()) {
      sheet.FailedElsewhere(port->part());
    } else {
      sheet.Fail(
          WrongSpeedOf(*port, LaggingMembers(*port, /*only_down=*/false), /*are_down=*/false));
    }
  }
}

void Mtu(const Inventory& inventory, Sheet& sheet) {
  Census<uint32_t> census;
  for (const PortView* port : inventory.ports) {
    if (port->facts->ip().has_mtu()) census.Add("", port->facts->ip().mtu());
  }
  const auto most = census.Of("");
  const bool expected = inventory.expect().has_netdev_mtu();
  const uint32_t right = expected ? inventory.expect().netdev_mtu() : most ? most->value : 0;
  for (const PortView* port : inventory.ports) {
    const v1::IpFacts& ip = port->facts->ip();
    const bool path_too_small = port->is_up() && port->facts->has_active_mtu() &&
                                port->facts->active_mtu() < inventory.path_mtu;
    const bool differs = ip.has_mtu() && right != 0 && ip.mtu() != right;
    if (differs) {
      sheet.Fail({.parts = {port->part()},
                  .problem = absl::StrCat(
                      "the netdev's MTU is ", ip.mtu(), ", and ",
                      expected ? "`expect.netdev_mtu` is " : "that of most ports ", right),
                  .action = absl::StrCat("Run `ip link set ", ip.netdev(), " mtu ", right,
                                         "`, and make it permanent."),
                  .fails = expected || path_too_small,
                  .measures = {{Quantity::kMtu, static_cast<double>(ip.mtu())}}});
    }
    if (!port->facts->has_active_mtu()) {
      sheet.Unknown(port->part(), "the device could not be queried");
    } else if (differs) {
      continue;
    } else if (path_too_small) {
      sheet.FailedElsewhere(port->part());
    } else if (expected && !ip.has_mtu()) {
      sheet.Missing(port->part(), port->facts->unknowns(), {"ip", "mtu"});
    } else if (!sheet.NoteIfUnread(port->part(), port->facts->unknowns(), {"ip", "mtu"})) {
      sheet.Pass(port->part());
    }
  }
}

void Gid(const Inventory& inventory, Sheet& sheet) {
  const bool link_local_will_do = !MayHaveUplinks(inventory.fabric.spec());
  for (const PortView* port : inventory.ports) {
    if (!port->facts->gids().empty() || port->figures->measured) {
      sheet.Pass(port->part());
    } else if (!port->is_up() || port->is_infiniband() || link_local_will_do) {
      sheet.NotApplicable(port->part());
    } else {
      sheet.FailedElsewhere(port->part());
    }
  }
}

// `usual` is the median cable's number of earlier drops.
void JudgeFlaps(const PortView& port, int index, uint32_t usual, Sheet& sheet) {
  const Part part = port.PartOf(index);
  const v1::WireFacts& wire = port.facts->wires(index);
  const v1::WireFacts* later = port.WireAfter(index);
  const Rises& rises = port.wire_rises[index];
  // The PHY also counts drops that are too short for the kernel to see.
  const int64_t drops = std::max<int64_t>(rises.Of("link_downs").value_or(0),
                                          later != nullptr && wire.has_link_downs()
                                              ? int64_t{later->link_downs()} - wire.link_downs()
                                              : 0);
  if (drops > 0) {
    return sheet.Fail(
        WithMeasure({{part},
                     absl::StrCat("its link dropped ", Count(drops, "time"), " during the run"),
                     kMendFlaps},
                    Quantity::kLinkDrops, PerHour(drops, port.seconds)));
  }
  if (!wire.has_link_downs()) return sheet.Missing(part, wire.unknowns(), {"link_downs"});
  const bool flapped_before = wire.link_downs() > usual + kPastFlapsAllowed;
  if (flapped_before) {
    sheet.Warn({{part},
                absl::StrCat("its link has dropped ", wire.link_downs(),
                             " times since the driver was loaded, where ", usual, " is usual"),
                kMendFlaps});
  }
  if (later == nullptr || !later->has_link_downs()) return sheet.NotReread(part);
  if (later->link_downs() < wire.link_downs() || rises.was_reset()) return sheet.WasReset(part);
  if (rises.WasReadOnce("link_downs"))
    return sheet.Unknown(part, "link_downs was read at only one end of the run");
  if (!flapped_before) sheet.Pass(part);
}

void Flaps(const Inventory& inventory, Sheet& sheet) {
  std::vector<uint32_t> all = {0};
  for (const PortView* port : inventory.ports) {
    for (const v1::WireFacts& wire : port->facts->wires()) all.push_back(wire.link_downs());
  }
  std::ranges::sort(all);
  const uint32_t usual = all[(all.size() - 1) / 2];
  for (const PortView* port : inventory.ports) {
    sheet.NoteIfNoWires(*port);
    for (int i = 0; i < port->facts->wires_size(); ++i) JudgeFlaps(*port, i, usual, sheet);
  }
}

void Bond(const Inventory& inventory, Sheet& sheet) {
  for (const PortView* port : inventory.ports) {
    const auto& wires = port->facts->wires();
    const int planned = port->plan->cables.size();
    const auto down = std::ranges::find_if(
        wires, [](const v1::WireFacts& wire) { return wire.has_up() && !wire.up(); });
    const auto unread =
        std::ranges::find_if(wires, [](const v1::WireFacts& wire) { return !wire.has_up(); });
    const double working = std::ranges::count_if(
        wires, [](const v1::WireFacts& wire) { return !wire.has_up() || wire.up(); });
    if (wires.empty()) {
      sheet.NoteIfNoWires(*port);
    } else if (wires.size() < 2 && planned < 2) {
      sheet.NotApplicable(port->part());
    } else if (wires.size() < planned) {
      sheet.Fail(WithMeasure(
          {{port->part()},
           absl::StrCat("its bond has ", wires.size(), " of the ", planned,
                        " members that the cabling plans"),
           // A bond refuses a member that is up.
           "Add the missing netdev to the bond: `ip link set NETDEV down && ip link set "
           "NETDEV master BOND`."},
          Quantity::kBondMembers, working));
    } else if (down == wires.end() && unread != wires.end()) {
      sheet.Unknown(port->part(), "the kernel does not say whether " + unread->netdev() + " is up");
    } else if (down == wires.end()) {
      sheet.Pass(port->part());
    } else if (!port->is_up() || !HasPlannedSpeed(*port)) {
      sheet.FailedElsewhere(port->part());
    } else {
      sheet.Fail(WithMeasure({{port->PartOf(down - wires.begin())},
                              absl::StrCat("its bond has no spare: ", down->netdev(), " is down"),
                              "Check that member's cable and switch port."},
                             Quantity::kBondMembers, working));
    }
  }
}

void VirtualFunction(const Inventory& inventory, Sheet& sheet) {
  Census<bool> census;
  for (const PortView* port : inventory.ports)
    census.Add(port->Slot(), port->facts->has_physical_function());
  for (const PortView* port : inventory.ports) {
    const auto most = census.Of(port->Slot());
    if (!port->facts->has_physical_function()) {
      sheet.Missing(port->part(), port->facts->unknowns(), {"pcie"});
    } else if (most && !most->value) {
      sheet.Warn({{port->part()},
                  "the rail is a virtual function, and on like hosts a physical one",
                  "Check which device `rails` selects there. A VF may be rate-limited: `ip link "
                  "show` on its physical function says."});
    } else {
      sheet.Pass(port->part());
    }
  }
}

}  // namespace

std::vector<Check> LinkChecks() {
  return {{"link.state", "the ports' link state", "link_down", Check::kHardware, State},
          {"link.speed", "the ports' speed", "link_speed", Check::kHardware, Speed},
          {"link.mtu", "the ports' MTU", "netdev_mtu", Check::kSetting, Mtu, {"low_mtu"}},
          {"link.gid", "the ports' RoCEv2 addresses", "no_gid", Check::kSetting, Gid},
          {"link.flaps",
           "links that drop under load",
           "link_flap",
           Check::kHardware,
           Flaps,
           {"link_down", "unreachable", "packet_loss", "link_flap", "intermittent", "outage"}},
          {"link.bond",
           "the members of bonds",
           "bond",
           Check::kHardware,
           Bond,
           {"link_speed", "low_bandwidth"}},
          {"link.vf",
           "rails that are virtual functions",
           "virtual_function",
           Check::kSetting,
           VirtualFunction,
           {"low_bandwidth"}}};
}

}  // namespace railcheck
