#ifndef RAILCHECK_CONTROLLER_CHECKS_BEHAVIOUR_H_
#define RAILCHECK_CONTROLLER_CHECKS_BEHAVIOUR_H_

#include <algorithm>
#include <cstdint>
#include <map>

#include "controller/model/ids.h"
#include "railcheck/v1/agent.pb.h"

// What ports did under loads that were made to settle a check.
namespace railcheck {

inline constexpr char kPfcInDoubt[] =
    "the port hides its PFC setting, and every incast that it sent in lost packets";

// A port's two parts in congestion control, and its part in PFC.
struct CnpBehaviour {
  enum Shown : uint8_t { kNothing, kWorks, kFails, kInDoubt };

  Shown sends = kNothing;        // As the target of an incast.
  Shown handles = kNothing;      // As one of its senders.
  Shown is_lossless = kNothing;  // As a sender. Only of a port that hides its PFC setting.
  bool ignores_marks = false;    // It counted marked packets, and sent no CNP.
  bool left_out = false;         // For a fault that has a finding of its own.
};
using CnpBehaviours = std::map<PortId, CnpBehaviour>;

// Whether the NIC can never show that fact of its QoS, so that only an incast can.
inline bool HidesQosFact(const v1::PortFacts& facts, const char* fact) {
  return std::ranges::any_of(facts.wires(), [&](const v1::WireFacts& wire) {
    return std::ranges::any_of(wire.unknowns(), [&](const v1::Unknown& unknown) {
      return unknown.by_design() && unknown.fact() == fact;
    });
  });
}

// Of a link that made a few errors in the run, and was loaded again.
struct LinkReload {
  double seconds = 0;
  double errors = 0;
};
using LinkReloads = std::map<PortId, LinkReload>;

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CHECKS_BEHAVIOUR_H_
