#ifndef RAILCHECK_CONTROLLER_STAGES_SHAPES_H_
#define RAILCHECK_CONTROLLER_STAGES_SHAPES_H_

#include <vector>

#include "controller/model/schedule.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// Who talks to whom in each workload. Each function takes the ports to use, in rising order.

using Group = std::vector<PortId>;

// One ring for each rail of each tenant, in leaf order, so that it leaves every leaf once.
std::vector<Group> Rings(const Fabric& fabric, const std::vector<PortId>& ports);

// Each port of `ring` to the one `shift` places after it.
Pairs Hops(const Group& ring, int shift = 1);

// Each ring, dealt into groups of at most `size` that span as many leaves as they can.
std::vector<Group> AllToAllGroups(const Fabric& fabric, const std::vector<PortId>& ports, int size);

// The ports of one plane on one leaf. Without cabling, a rail stands for a leaf.
std::vector<Group> LeafGroups(const Fabric& fabric, const std::vector<PortId>& ports);

// A ring within each leaf. A port that is alone on its leaf is left out.
Pairs LeafMateHops(const Fabric& fabric, const std::vector<PortId>& ports);

// The ports of two leaves, one to one.
Pairs PairLeaves(const Fabric& fabric, const Group& from, const Group& to);

// Each leaf of one half of a plane, paired with its like in the other half.
std::vector<Pairs> Halves(const Fabric& fabric, const std::vector<PortId>& ports);

struct Incast {
  PortId target = kNone;
  std::vector<PortId> senders;  // At least two.
  // It starts on the first sender's leaf, and ends away from the target. Unset without spare ports.
  PortPair victim = {kNone, kNone};

  bool has_victim() const { return victim.first != kNone; }
  std::vector<PortId> Ports() const;
};

// One incast into each leaf, from the leaf before it and, if that has too few ports, from others.
std::vector<Incast> Incasts(const Fabric& fabric, const std::vector<PortId>& ports, int senders);

// Pairs that must not work: from every port to other tenants' ports of its plane, and back.
Pairs ForbiddenPairs(const Fabric& fabric, const std::vector<PortId>& ports);

// Every host against the next, in both directions. A host's first port stands for it.
Pairs FrontendPairs(const Fabric& fabric, const std::vector<PortId>& ports);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_SHAPES_H_
