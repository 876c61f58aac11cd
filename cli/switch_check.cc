#include "cli/switch_check.h"

#include <algorithm>
#include <iostream>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/exit_code.h"
#include "common/host_list.h"
#include "common/table.h"
#include "common/text.h"
#include "controller/config/credentials_file.h"
#include "controller/diagnosis/switch_readings.h"
#include "controller/switches/network_reader.h"

namespace railcheck {

namespace {

struct Telling {
  const char* name;
  bool (*is_told)(const v1::SwitchPort&);
};

constexpr Telling kTellings[] = {
    {"state", [](const v1::SwitchPort& port) { return port.has_up(); }},
    {"speed", [](const v1::SwitchPort& port) { return port.has_speed_gbps(); }},
    {"MTU", [](const v1::SwitchPort& port) { return port.has_mtu(); }},
    {"packets",
     [](const v1::SwitchPort& port) {
       return port.counters().has_in_unicast() && port.counters().has_out_unicast();
     }},
    {"octets", [](const v1::SwitchPort& port) { return port.counters().has_out_octets(); }},
    {"FCS", [](const v1::SwitchPort& port) { return port.counters().has_fcs_errors(); }},
    {"FEC", [](const v1::SwitchPort& port) { return port.counters().has_uncorrected_blocks(); }},
    {"flaps", [](const v1::SwitchPort& port) { return port.counters().has_link_changes(); }},
    {"PFC", [](const v1::SwitchPort& port) { return port.counters().has_pause_sent(); }},
    {"ECN",
     [](const v1::SwitchPort& port) {
       return !port.queues().empty() && port.queues(0).has_ecn_marked();
     }},
    {"drops",
     [](const v1::SwitchPort& port) {
       return !port.queues().empty() && port.queues(0).has_dropped();
     }},
    {"watchdog",
     [](const v1::SwitchPort& port) {
       return !port.queues().empty() && port.queues(0).has_watchdog_events();
     }},
    {"LLDP", [](const v1::SwitchPort& port) { return port.has_neighbour(); }},
    {"serials", [](const v1::SwitchPort& port) { return !port.module().serial().empty(); }},
    {"light", [](const v1::SwitchPort& port) { return !port.module().lanes().empty(); }}};

std::string WhatItTells(const v1::SwitchFacts& facts) {
  std::vector<std::string> names;
  for (const Telling& telling : kTellings) {
    if (std::any_of(facts.ports().begin(), facts.ports().end(), telling.is_told))
      names.emplace_back(telling.name);
  }
  return absl::StrJoin(names, " ");
}

std::string SomePortNames(const v1::SwitchFacts& facts) {
  constexpr int kNamed = 6;
  std::vector<std::string> names;
  for (int i = 0; i < facts.ports_size(); i += 1 + facts.ports_size() / kNamed)
    names.push_back(facts.ports(i).name());
  return absl::StrJoin(names, ", ");
}

}  // namespace

void NoteSwitchAccess(const Fabric& fabric) {
  const v1::FabricSpec& spec = fabric.spec();
  std::set<const v1::SwitchAccess*> used;
  std::vector<std::string> unmatched;
  for (const Switch& node : fabric.switches()) {
    used.insert(AccessOf(spec, node.name));
    if (AccessOf(spec, node.name) == nullptr) unmatched.push_back(node.name);
  }
  std::set<std::string> notes;
  for (int i = 0; i < spec.switch_access_size(); ++i) {
    const v1::SwitchAccess& access = spec.switch_access(i);
    if (!used.contains(&access))
      notes.insert(absl::StrCat("entry ", i + 1,
                                " of `switch_access` is for no switch of the cabling file"));
    // The controller may run elsewhere, or as another user.
    if (const absl::Status read =
            LoadCredentialsFile(access.credentials(), access.platform() == kSnmp).status();
        !read.ok())
      notes.insert(absl::StrCat("some switches cannot be read from here: ", read.message()));
  }
  if (!spec.switch_access().empty() && !unmatched.empty())
    notes.insert(absl::StrCat("no entry of `switch_access` matches ", CompressHostList(unmatched)));
  for (const std::string& note : notes) std::cout << "Note: " << note << "\n";
}

CommandResult TrySwitches(const Fabric& fabric) {
  SwitchOrder order{.queues = true, .inventory = true};
  for (const Switch& node : fabric.switches()) {
    if (AccessOf(fabric.spec(), node.name) != nullptr) order.switches.push_back(node.name);
  }
  if (order.switches.empty())
    return absl::InvalidArgumentError(
        "there is no switch to try; the fabric file needs `cabling`, and a `switch_access` that "
        "matches its switches");
  NetworkReader reader(fabric.spec());
  const SwitchReadings switches(fabric, reader.Read(order).get());
  std::vector<TableRow> rows = {{"Switch", "Version", "Cabled ports", "Tells"}};
  std::string problems;
  for (const v1::SwitchFacts& facts : switches.first().reading().switches()) {
    if (!facts.problem().empty()) {
      absl::StrAppend(&problems, facts.name(), " could not be read: ", facts.problem(), "\n");
      continue;
    }
    const std::vector<SwitchEnd>& ends = switches.EndsAt(fabric.FindSwitch(facts.name()));
    std::vector<SwitchEnd> missing = ends;
    std::erase_if(missing,
                  [&](const SwitchEnd& end) { return switches.first().Find(end) != nullptr; });
    rows.push_back({facts.name(), facts.version(),
                    absl::StrCat(ends.size() - missing.size(), " of ", ends.size()),
                    WhatItTells(facts)});
    if (!missing.empty())
      absl::StrAppend(&problems, facts.name(), " has no port ", Quoted(missing[0].port),
                      "; in the cabling file, name its ports as it does: ", SomePortNames(facts),
                      "\n");
  }
  std::cout << "\n" << (rows.size() > 1 ? FormatTable(rows) : "") << problems;
  return problems.empty() ? kExitPass : kExitIncomplete;
}

}  // namespace railcheck
