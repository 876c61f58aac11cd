#ifndef RAILCHECK_CONTROLLER_TOPOLOGY_AS_BUILT_H_
#define RAILCHECK_CONTROLLER_TOPOLOGY_AS_BUILT_H_

#include <string>
#include <vector>

#include "controller/topology/fabric.h"
#include "controller/topology/port_names.h"
#include "railcheck/v1/switch.pb.h"

namespace railcheck {

// What LLDP shows of the far end of one of a host's planned cables.
struct LldpNeighbor {
  enum class Match : uint8_t {
    kUnheard,
    kAsPlanned,
    kSwitchOnly,  // The planned switch, whose ports the plan names otherwise, or "unknown".
    kWrongPort,   // Of the planned switch.
    kWrongSwitch,
  };

  PortId port = kNone;
  int wire = kNone;  // In the port's facts.
  Match match = Match::kUnheard;
  int cable = kNone;  // In the plan.
  v1::CableSpec::End planned;
  v1::CableSpec::End found;  // In the plan's spelling, as far as the plan knows it.
  bool known_switch = false;
  int belongs_to = kNone;    // The cable that is planned to end at `found`.
  std::string calls_itself;  // Set if the switch was recognised by its cables, not by its name.
};

// One for each cable from a surveyed port to a switch. Switches that were read tell which port an
// alias stands for.
std::vector<LldpNeighbor> MatchLldpNeighbors(const Fabric& plan, const Surveys& surveys,
                                             const v1::SwitchReading& switches);

// The plan, with each host's cable moved to the switch port where it was seen. Paths are judged on
// this, so that a miswired port is one finding and not a trail of false ones.
v1::FabricSpec AsBuilt(v1::FabricSpec plan, const std::vector<LldpNeighbor>& neighbors);

// The same, with what a run's experiments showed of the switches.
v1::FabricSpec AsRouted(v1::FabricSpec plan, v1::Routing routing);

// In lower case, and without its domain.
std::string ShortSwitchName(absl::string_view name);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_TOPOLOGY_AS_BUILT_H_
