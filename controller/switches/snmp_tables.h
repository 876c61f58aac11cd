#ifndef RAILCHECK_CONTROLLER_SWITCHES_SNMP_TABLES_H_
#define RAILCHECK_CONTROLLER_SWITCHES_SNMP_TABLES_H_

#include <functional>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "controller/switches/facts_builder.h"
#include "controller/switches/platforms.h"

namespace railcheck {

// The values below one OID, by the rest of their OIDs. Numbers are in decimal.
using SnmpRows = std::map<std::string, std::string>;

// Empty where the switch has no such table.
using SnmpWalk = std::function<absl::StatusOr<SnmpRows>(const std::string& oid)>;

// Reads the standard tables, and those of the vendors that it knows.
absl::Status ReadSnmpTables(const SnmpWalk& walk, const SwitchOrder& order, FactsBuilder& facts);

// The software's version in a sysDescr, or "".
std::string VersionIn(absl::string_view description);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SWITCHES_SNMP_TABLES_H_
