#include "controller/stages/shapes.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace railcheck {
namespace {

// Back to back, only the two ends of a cable can talk.
int Island(const Fabric& fabric, PortId id) {
  const Port& port = fabric.port(id);
  if (fabric.spec().topology() != v1::TOPOLOGY_DIRECT) return port.plane;
  return port.peer == kNone ? ~port.rail : std::min(id, port.peer);
}

}  // namespace

std::vector<Group> Rings(const Fabric& fabric, const std::vector<PortId>& ports) {
  std::map<std::pair<int, int>, Group> by_rail;
  for (const PortId id : ports) {
    const Port& port = fabric.port(id);
    by_rail[{Island(fabric, id), port.peer == kNone ? port.rail : 0}].push_back(id);
  }
  std::vector<Group> rings;
  for (auto& [key, ring] : by_rail) {
    if (ring.size() < 2) continue;
    // Leaves as the host list meets them, which keeps pods together.
    std::map<SwitchId, int> order;
    for (const PortId port : ring) order.emplace(fabric.port(port).leaf, order.size());
    std::ranges::stable_sort(ring, [&](PortId a, PortId b) {
      return order[fabric.port(a).leaf] < order[fabric.port(b).leaf];
    });
    if (fabric.CanReach(ring[0], ring[1])) rings.push_back(std::move(ring));
  }
  return rings;
}

Pairs Hops(const Group& ring, int shift) {
  Pairs hops;
  hops.reserve(ring.size());
  for (size_t i = 0; i < ring.size(); ++i)
    hops.emplace_back(ring[i], ring[(i + shift) % ring.size()]);
  return hops;
}

std::vector<Group> LeafGroups(const Fabric& fabric, const std::vector<PortId>& ports) {
  std::map<std::tuple<int, SwitchId, int>, Group> by_leaf;
  for (const PortId id : ports) {
    const Port& port = fabric.port(id);
    const bool by_rail = port.leaf == kNone && port.peer == kNone;
    by_leaf[{Island(fabric, id), port.leaf, by_rail ? port.rail : 0}].push_back(id);
  }
  std::vector<Group> leaves;
  leaves.reserve(by_leaf.size());
  for (auto& [key, leaf] : by_leaf) leaves.push_back(std::move(leaf));
  return leaves;
}

Pairs LeafMateHops(const Fabric& fabric, const std::vector<PortId>& ports) {
  Pairs hops;
  for (const Group& leaf : LeafGroups(fabric, ports)) {
    for (const Group& ring : Rings(fabric, leaf)) {
      for (const PortPair& hop : Hops(ring)) hops.push_back(hop);
    }
  }
  return hops;
}

std::vector<std::vector<Group>> LeavesByIsland(const Fabric& fabric,
                                               const std::vector<PortId>& ports) {
  std::map<int, std::vector<Group>> islands;
  for (Group& leaf : LeafGroups(fabric, ports))
    islands[Island(fabric, leaf.front())].push_back(std::move(leaf));
  std::vector<std::vector<Group>> all;
  all.reserve(islands.size());
  for (auto& [island, leaves] : islands) {
    std::ranges::sort(leaves);
    all.push_back(std::move(leaves));
  }
  return all;
}

}  // namespace railcheck
