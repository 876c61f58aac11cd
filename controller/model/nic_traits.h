#ifndef RAILCHECK_CONTROLLER_MODEL_NIC_TRAITS_H_
#define RAILCHECK_CONTROLLER_MODEL_NIC_TRAITS_H_

#include "railcheck/v1/agent.pb.h"

namespace railcheck {

// Such an agent also passes on the counters that Broadcom's driver lists and never fills.
inline bool IsBroadcomWithoutTraits(const v1::PortFacts& facts) {
  return !facts.has_traits() && facts.driver().starts_with("bnxt");
}

// The table of drivers is the agent's. One that is too old to have it gives only a driver's name,
// of which these two were known in its day. Add none.
inline v1::NicTraits TraitsOf(const v1::PortFacts& facts) {
  if (facts.has_traits()) return facts.traits();
  v1::NicTraits traits;
  traits.set_ignores_flow_label(IsBroadcomWithoutTraits(facts));
  traits.set_priority_bytes_may_stay_zero(IsBroadcomWithoutTraits(facts));
  traits.set_has_default_dscp_map(facts.driver().starts_with("mlx5"));
  traits.set_has_mlnx_qos(traits.has_default_dscp_map());
  traits.set_how_to_enable_ecn("Turn congestion control on with the NIC vendor's tool.");
  return traits;
}

// Whether the rail's NIC has no loss counter at all. One that could not be read is another matter.
inline bool CountsNoLoss(const v1::Surveyed& survey, int rail) {
  for (const v1::Surveyed::Rail& port : survey.rails()) {
    if (static_cast<int>(port.rail()) == rail) return port.facts().traits().counts_no_loss();
  }
  return false;
}

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MODEL_NIC_TRAITS_H_
