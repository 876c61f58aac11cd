#include "controller/stages/shapes.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <tuple>

namespace railcheck {
namespace {

// Back to back, only the two ends of a cable can talk.
int Island(const Fabric& fabric, PortId id) {
  const Port& port = fabric.port(id);
  if (fabric.spec().topology() != v1::TOPOLOGY_DIRECT) return port.plane;
  return port.peer == kNone ? ~port.rail : std::min(id, port.peer);
}

// The ports of one plane on one leaf. Without cabling, a rail stands for a leaf.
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

// Draws on the leaves before `own`. A leaf's last two ports are its own incast's target and
// another's victim's, so where leaves are large enough all incasts can run at once.
Incast IncastInto(const Fabric& fabric, const std::vector<Group>& leaves, size_t own,
                  size_t senders) {
  Incast incast{.target = leaves[own].back()};
  std::vector<PortId> near;  // By leaf, from the one before the target's backwards.
  for (size_t back = 1; back <= leaves.size() && near.size() < senders + 3; ++back) {
    for (const PortId port : leaves[(own + leaves.size() - back) % leaves.size()]) {
      if (fabric.CanReach(port, incast.target)) near.push_back(port);
    }
  }
  const Group& far = leaves[(own + 1) % leaves.size()];
  if (near.size() >= 3 && fabric.port(near[0]).leaf == fabric.port(near[1]).leaf) {
    std::vector<PortId> ends(far.rbegin(), far.rend());
    if (ends.size() > 1) std::rotate(ends.begin(), ends.begin() + 1, ends.end());
    ends.insert(ends.end(), near.rbegin(), near.rend());
    for (const PortId end : ends) {
      const bool is_near = std::ranges::find(near, end) != near.end();
      if (end == incast.target || end == near[1] || !fabric.CanReach(near[0], end) ||
          (is_near && near.size() < 4) || fabric.PcieSiblings(incast.target).contains(end))
        continue;
      incast.victim = {near[0], end};
      break;
    }
  }
  for (const PortId port : near) {
    // It would slow the victim down inside their host.
    if (incast.has_victim() && fabric.PcieSiblings(incast.victim.first).contains(port)) continue;
    if (incast.senders.size() < senders && port != incast.victim.first &&
        port != incast.victim.second)
      incast.senders.push_back(port);
  }
  return incast;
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
    std::ranges::stable_sort(ring, {}, [&](PortId port) { return order[fabric.port(port).leaf]; });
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

Pairs RingHops(const Fabric& fabric, const std::vector<PortId>& ports) {
  Pairs hops;
  for (const Group& ring : Rings(fabric, ports))
    std::ranges::copy(Hops(ring), std::back_inserter(hops));
  return hops;
}

Pairs LeafMateHops(const Fabric& fabric, const std::vector<PortId>& ports) {
  Pairs hops;
  for (const Group& leaf : LeafGroups(fabric, ports))
    std::ranges::copy(RingHops(fabric, leaf), std::back_inserter(hops));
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

std::vector<PortId> Incast::Ports() const {
  std::vector<PortId> ports = senders;
  ports.push_back(target);
  if (has_victim()) ports.insert(ports.end(), {victim.first, victim.second});
  return ports;
}

std::vector<Incast> Incasts(const Fabric& fabric, const std::vector<PortId>& ports, int senders,
                            const std::function<bool(PortId)>& may_be_target) {
  std::vector<Incast> incasts;
  for (std::vector<Group>& leaves : LeavesByIsland(fabric, ports)) {
    for (size_t i = 0; i < leaves.size(); ++i) {
      if (may_be_target) {
        const auto target = std::find_if(leaves[i].rbegin(), leaves[i].rend(), may_be_target);
        if (target == leaves[i].rend()) continue;
        std::swap(*target, leaves[i].back());
      }
      Incast incast = IncastInto(fabric, leaves, i, senders);
      const bool is_local =
          !incast.senders.empty() && fabric.UplinkHops(incast.senders.front(), incast.target) == 0;
      const bool may_reorder = std::ranges::any_of(incast.senders, [&](PortId sender) {
        return fabric.RoutesAdaptively(sender, incast.target);
      });
      if (incast.senders.size() >= 2) incasts.push_back(std::move(incast));
      if ((!may_reorder && !may_be_target) || is_local) continue;
      Incast local = IncastInto(fabric, {leaves[i]}, 0, senders);
      if (local.senders.size() >= 2 && fabric.port(local.target).leaf != kNone)
        incasts.push_back(std::move(local));
    }
  }
  return incasts;
}

}  // namespace railcheck
