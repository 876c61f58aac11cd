#ifndef RAILCHECK_CONTROLLER_STAGES_SHAPES_H_
#define RAILCHECK_CONTROLLER_STAGES_SHAPES_H_

#include <functional>
#include <vector>

#include "controller/model/schedule.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// Who sends to whom in the workloads. Each function takes the ports to use, in rising order.

using Group = std::vector<PortId>;

// One ring for each rail of each tenant, in leaf order, so that it leaves every leaf once.
std::vector<Group> Rings(const Fabric& fabric, const std::vector<PortId>& ports);

// Each port of `ring` to the one `shift` places after it.
Pairs Hops(const Group& ring, int shift = 1);

// The hops of all the rings.
Pairs RingHops(const Fabric& fabric, const std::vector<PortId>& ports);

// A ring within each leaf, or without cabling each rail. A port that is alone there is left out.
Pairs LeafMateHops(const Fabric& fabric, const std::vector<PortId>& ports);

// The leaves that can reach each other, by their first host, so that half of a list is half of its
// hosts.
std::vector<std::vector<Group>> LeavesByIsland(const Fabric& fabric,
                                               const std::vector<PortId>& ports);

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
// With `may_be_target`, only the leaves that have such a port get any. They then send into no other
// leaf, so they too get that one more, which tries the PFC of their hosts' ports.
std::vector<Incast> Incasts(const Fabric& fabric, const std::vector<PortId>& ports, int senders,
                            const std::function<bool(PortId)>& may_be_target = nullptr);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_SHAPES_H_
