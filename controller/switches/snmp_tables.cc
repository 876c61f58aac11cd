#include "controller/switches/snmp_tables.h"

#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/status_macros.h"
#include "controller/switches/snmp_modules.h"

namespace railcheck {

namespace {

// A column whose rows are by ifIndex, and perhaps then by a priority or a queue.
struct SnmpColumn {
  ReadWith with;
  std::string oid;
  SwitchFact fact;
  std::string item;  // Otherwise the rest of the row's index.
};

std::vector<SnmpColumn> SnmpColumns() {
  using enum SwitchFact;
  using enum ReadWith;
  std::vector<SnmpColumn> columns = {
      {kCounters, "1.3.6.1.2.1.31.1.1.1.7", kInUnicast},
      {kCounters, "1.3.6.1.2.1.31.1.1.1.11", kOutUnicast},
      {kCounters, "1.3.6.1.2.1.31.1.1.1.6", kInOctets},
      {kCounters, "1.3.6.1.2.1.31.1.1.1.10", kOutOctets},
      {kCounters, "1.3.6.1.2.1.31.1.1.1.15", kMegabits},
      {kCounters, "1.3.6.1.2.1.2.2.1.4", kMtu},
      {kCounters, "1.3.6.1.2.1.2.2.1.8", kState},
      {kCounters, "1.3.6.1.2.1.2.2.1.19", kOutDiscards},
      {kCounters, "1.3.6.1.2.1.10.7.2.1.3", kFcsErrors},
      {kCounters, "1.3.6.1.2.1.10.7.11.1.2", kFcsErrors},  // The same in 64 bits.
      // Cisco's, which SONiC has too.
      {kCounters, "1.3.6.1.4.1.9.9.813.1.2.1.2", kPauseSent},
      {kCounters, "1.3.6.1.4.1.9.9.813.1.2.1.3", kPauseReceived},
      // Arista's.
      {kCounters, "1.3.6.1.4.1.30065.3.11.1.1.1.3", kPauseSent},
      {kCounters, "1.3.6.1.4.1.30065.3.11.1.1.1.4", kPauseReceived},
      {kCounters, "1.3.6.1.4.1.30065.3.15.1.1.1.8", kLinkChanges},
      {kQueues, "1.3.6.1.4.1.30065.3.11.1.2.1.4", kQueueWatchdog},
      // Juniper's.
      {kCounters, "1.3.6.1.4.1.2636.3.15.11.1.3", kPauseSent},
      {kCounters, "1.3.6.1.4.1.2636.3.15.11.1.4", kPauseReceived},
      // Cumulus Linux's.
      {kQueues, "1.3.6.1.4.1.40310.2.2.6.1.5", kQueueDropped},
      {kQueues, "1.3.6.1.4.1.40310.2.2.6.1.7", kQueueMarked}};
  for (int priority = 0; priority < 8; ++priority) {
    for (const auto& [first, fact] : {std::pair(4, kPauseReceived), std::pair(5, kPauseSent)})
      columns.push_back({kCounters,
                         absl::StrCat("1.3.6.1.4.1.40310.2.2.3.1.", first + 2 * priority), fact,
                         absl::StrCat(priority)});
  }
  return columns;
}

// LLDP numbers the ports in its own way.
absl::Status ReadLldp(const SnmpWalk& walk, const SnmpRows& names, FactsBuilder& facts) {
  ASSIGN_OR_RETURN(SnmpRows local, walk("1.0.8802.1.1.2.1.3.7.1.3"));
  ASSIGN_OR_RETURN(SnmpRows described, walk("1.0.8802.1.1.2.1.3.7.1.4"));
  const auto port_of = [&](const std::string& number) {
    // Old Junos gives an ifIndex, and lldpd by default a MAC address.
    if (names.contains(local[number])) return names.at(local[number]);
    const std::string name = facts.NameOfAlias(local[number]);
    return facts.HasPort(local[number]) ? local[number]
           : facts.HasPort(name)        ? name
                                        : described[number];
  };
  for (const auto& [column, fact] : {std::pair(6, SwitchFact::kNeighbourPortType),
                                     {7, SwitchFact::kNeighbourPort},
                                     {8, SwitchFact::kNeighbourDescription},
                                     {9, SwitchFact::kNeighbourName}}) {
    ASSIGN_OR_RETURN(const SnmpRows rows, walk(absl::StrCat("1.0.8802.1.1.2.1.4.1.1.", column)));
    for (const auto& [index, value] : rows) {
      const std::vector<std::string> parts = absl::StrSplit(index, '.');  // Time, port, neighbour.
      if (parts.size() == 3 && facts.HasPort(port_of(parts[1])))
        facts.Set(fact, port_of(parts[1]), parts[2], value);
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::string VersionIn(absl::string_view description) {
  const std::vector<absl::string_view> words =
      absl::StrSplit(description, absl::ByAnyChar(" ,\"\r\n"), absl::SkipEmpty());
  std::string version;
  for (size_t i = 0; i < words.size(); ++i) {
    const size_t digit = words[i].find_first_of("0123456789");
    if (digit == absl::string_view::npos || !absl::StrContains(words[i], '.')) continue;
    if (i > 0 && absl::StartsWithIgnoreCase(words[i - 1], "version"))
      return std::string(words[i].substr(digit));
    if (version.empty()) version = std::string(words[i].substr(digit));
  }
  return version;
}

absl::Status ReadSnmpTables(const SnmpWalk& walk, const SwitchOrder& order, FactsBuilder& facts) {
  ASSIGN_OR_RETURN(SnmpRows descriptions, walk("1.3.6.1.2.1.1.1"));
  const std::string& description = descriptions["0"];
  ASSIGN_OR_RETURN(SnmpRows names, walk("1.3.6.1.2.1.31.1.1.1.1"));
  if (names.empty()) {
    ASSIGN_OR_RETURN(names, walk("1.3.6.1.2.1.2.2.1.2"));
  }
  for (const auto& [index, name] : names) {
    facts.Set(SwitchFact::kIndex, name, "", index);
    // SONiC gives a port's alias. Its name follows from its ifIndex.
    if (int number = 0; absl::StrContains(description, "SONiC") &&
                        absl::SimpleAtoi(index, &number) && number > 0 && number < 1000)
      facts.Set(SwitchFact::kAlias, name, "", absl::StrCat("Ethernet", number - 1));
  }
  for (const SnmpColumn& column : SnmpColumns()) {
    if (!IsWanted(column.with, order)) continue;
    ASSIGN_OR_RETURN(const SnmpRows rows, walk(column.oid));
    for (const auto& [index, value] : rows) {
      const std::pair<std::string, std::string> parts =
          absl::StrSplit(index, absl::MaxSplits('.', 1));
      const auto port = names.find(parts.first);
      if (port == names.end()) continue;
      const char* state = value == "1" ? "up" : value == "4" ? "unknown" : "down";
      facts.Set(column.fact, port->second, column.item.empty() ? parts.second : column.item,
                column.fact == SwitchFact::kState ? state : value);
    }
  }
  if (!order.inventory) return absl::OkStatus();
  ASSIGN_OR_RETURN(SnmpRows own_name, walk("1.3.6.1.2.1.1.5"));
  facts.Set(SwitchFact::kSystemName, "", "", own_name["0"]);
  facts.Set(SwitchFact::kSystem, "", "", description.substr(0, description.find_first_of(" -")));
  facts.Set(SwitchFact::kVersion, "", "", VersionIn(description));
  RETURN_IF_ERROR(ReadLldp(walk, names, facts));
  return ReadSnmpModules(walk, names, facts);
}

}  // namespace railcheck
