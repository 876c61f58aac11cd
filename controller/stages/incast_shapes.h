#ifndef RAILCHECK_CONTROLLER_STAGES_INCAST_SHAPES_H_
#define RAILCHECK_CONTROLLER_STAGES_INCAST_SHAPES_H_

#include <vector>

#include "controller/stages/shapes.h"

namespace railcheck {

struct Incast {
  PortId target = kNone;
  std::vector<PortId> senders;  // At least two.
  // It starts on the first sender's leaf, and ends away from the target. Unset without spare ports.
  PortPair victim = {kNone, kNone};

  bool has_victim() const { return victim.first != kNone; }
  std::vector<PortId> Ports() const;
};

// One incast into each leaf, from the leaf before it and, if that has too few ports, from others.
// Adaptive routing hides loss between leaves, so there each leaf gets one more, from its own ports.
std::vector<Incast> Incasts(const Fabric& fabric, const std::vector<PortId>& ports, int senders);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_INCAST_SHAPES_H_
