#ifndef RAILCHECK_CONTROLLER_EXEC_LLDP_WAIT_H_
#define RAILCHECK_CONTROLLER_EXEC_LLDP_WAIT_H_

#include <algorithm>

#include "absl/time/time.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck {

inline constexpr double kLldpSeconds = 35;  // Switches announce themselves every 30.
inline constexpr absl::Duration kLldpPause = absl::Seconds(2);  // Between surveys.

// Whether the agent began to listen so lately that it may not have heard a rail's switch yet.
inline bool AwaitsLldp(const v1::Surveyed& survey) {
  const auto is_silent = [](const v1::WireFacts& wire) {
    return !wire.has_neighbour() && wire.has_lldp_listened_seconds() &&
           wire.lldp_listened_seconds() < kLldpSeconds && (!wire.has_up() || wire.up());
  };
  return std::ranges::any_of(survey.rails(), [&](const v1::Surveyed::Rail& rail) {
    const v1::PortFacts& facts = rail.facts();
    return facts.state() == "active" && facts.link_layer() != "InfiniBand" &&
           std::ranges::any_of(facts.wires(), is_silent);
  });
}

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_LLDP_WAIT_H_
