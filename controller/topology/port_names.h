// The names that a switch's port has: in the cabling file, in LLDP, and at the switch.

#ifndef RAILCHECK_CONTROLLER_TOPOLOGY_PORT_NAMES_H_
#define RAILCHECK_CONTROLLER_TOPOLOGY_PORT_NAMES_H_

#include "absl/strings/string_view.h"
#include "railcheck/v1/host.pb.h"
#include "railcheck/v1/switch.pb.h"

namespace railcheck {

// What comes before the number: "swp" of "swp17s0".
absl::string_view PortWord(absl::string_view name);

// Ignores letter case and abbreviation: "Eth1/1" is "Ethernet1/1", and "17" is "swp17".
bool IsSamePortName(absl::string_view a, absl::string_view b);

// The same for a port id from LLDP, where a bare number may be an index: "8" is not "Ethernet8".
bool IsIdOfPort(absl::string_view id, absl::string_view name);

// The same for a description, which may be an operator's words for the far end: "eth1" is not
// "Ethernet1".
bool IsDescriptionOfPort(absl::string_view description, absl::string_view name);

// The port that a switch announces in that way: by index, name, alias or description. May be null.
const v1::SwitchPort* AnnouncedPort(const v1::SwitchFacts& facts, const v1::Neighbour& announced);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_TOPOLOGY_PORT_NAMES_H_
