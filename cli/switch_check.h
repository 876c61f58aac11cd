#ifndef RAILCHECK_CLI_SWITCH_CHECK_H_
#define RAILCHECK_CLI_SWITCH_CHECK_H_

#include "cli/commands.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// Prints what is amiss with `switch_access`, without a packet.
void NoteSwitchAccess(const Fabric& fabric);

// Reads every switch from this machine, and prints what each tells. It is incomplete if one cannot
// be read, or lacks a port of the cabling file.
CommandResult TrySwitches(const Fabric& fabric);

}  // namespace railcheck

#endif  // RAILCHECK_CLI_SWITCH_CHECK_H_
