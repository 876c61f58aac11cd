#ifndef RAILCHECK_CONTROLLER_STAGES_SHAPES_H_
#define RAILCHECK_CONTROLLER_STAGES_SHAPES_H_

#include <vector>

#include "controller/model/schedule.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// The shapes that workloads share. Each function takes the ports to use, in rising order.

using Group = std::vector<PortId>;

// One ring for each rail of each tenant, in leaf order, so that it leaves every leaf once.
std::vector<Group> Rings(const Fabric& fabric, const std::vector<PortId>& ports);

// Each port of `ring` to the one `shift` places after it.
Pairs Hops(const Group& ring, int shift = 1);

// The ports of one plane on one leaf. Without cabling, a rail stands for a leaf.
std::vector<Group> LeafGroups(const Fabric& fabric, const std::vector<PortId>& ports);

// A ring within each leaf. A port that is alone on its leaf is left out.
Pairs LeafMateHops(const Fabric& fabric, const std::vector<PortId>& ports);

// The leaves that can reach each other, by their first host, so that half of a list is half of its
// hosts.
std::vector<std::vector<Group>> LeavesByIsland(const Fabric& fabric,
                                               const std::vector<PortId>& ports);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_SHAPES_H_
