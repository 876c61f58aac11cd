#ifndef RAILCHECK_SIM_SERVERS_CABLE_END_H_
#define RAILCHECK_SIM_SERVERS_CABLE_END_H_

#include "agent/host/lldp_memory.h"
#include "sim/servers/fake_kernel.h"
#include "sim/servers/server_state.h"

namespace railcheck::sim {

// What every switch calls itself in its frames. The real name is filled in later.
inline constexpr char kAnySwitch[] = "switch";

// The memory of an optic with four lanes.
FakeEeprom ModuleMemoryOf(const CableState& cable, bool dim, bool qsfp28);

// What the agent remembers after an hour of frames from the switch, and from the NIC's firmware.
agent::LldpHearing LldpHearingOf(bool from_switch, bool from_firmware);

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_SERVERS_CABLE_END_H_
