#ifndef RAILCHECK_CONTROLLER_SWITCHES_SNMP_MODULES_H_
#define RAILCHECK_CONTROLLER_SWITCHES_SNMP_MODULES_H_

#include "absl/status/status.h"
#include "controller/switches/snmp_tables.h"

namespace railcheck {

// Reads the ports' modules. `names` has the ports by ifIndex, and `facts` knows them already.
absl::Status ReadSnmpModules(const SnmpWalk& walk, const SnmpRows& names, FactsBuilder& facts);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SWITCHES_SNMP_MODULES_H_
