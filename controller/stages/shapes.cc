#include "controller/stages/shapes.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace railcheck {
namespace {

constexpr int kTenantsTried = 8;  // By one port. Its neighbours go on with the others.

// Back to back, only the two ends of a cable can talk.
int Island(const Fabric& fabric, PortId id) {
  const Port& port = fabric.port(id);
  if (fabric.spec().topology() != v1::TOPOLOGY_DIRECT) return port.plane;
  return port.peer == kNone ? ~port.rail : std::min(id, port.peer);
}

// Each island's leaves by their first host, so that half of the list is half of the hosts.
std::vector<std::vector<Group>> LeavesByIsland(const Fabric& fabric,
                                               const std::vector<PortId>& ports) {
  std::map<int, std::vector<Group>> islands;
  for (Group& leaf : LeafGroups(fabric, ports))
    islands[Island(fabric, leaf.front())].push_back(std::move(leaf));
  std::vector<std::vector<Group>> all;
  all.reserve(islands.size());
  for (auto& [island, leaves] : islands) {
    std::sort(leaves.begin(), leaves.end());
    all.push_back(std::move(leaves));
  }
  return all;
}

// Draws on the leaves from `first` on. A leaf's last two ports are its own incast's target and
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
      const bool is_near = std::find(near.begin(), near.end(), end) != near.end();
      if (end == incast.target || end == near[1] || !fabric.CanReach(near[0], end) ||
          (is_near && near.size() < 4))
        continue;
      incast.victim = {near[0], end};
      break;
    }
  }
  for (const PortId port : near) {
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
    std::stable_sort(ring.begin(), ring.end(), [&](PortId a, PortId b) {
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

std::vector<Group> AllToAllGroups(const Fabric& fabric, const std::vector<PortId>& ports,
                                  int size) {
  std::vector<Group> groups;
  for (const Group& ring : Rings(fabric, ports)) {
    const size_t first = groups.size();
    const size_t count = std::min((ring.size() + size - 1) / size, ring.size() / 2);
    groups.resize(first + count);
    for (size_t i = 0; i < ring.size(); ++i) groups[first + i % count].push_back(ring[i]);
  }
  return groups;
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

Pairs PairLeaves(const Fabric& fabric, const Group& from, const Group& to) {
  // Two leaves may serve the same hosts, so the pairing is shifted until most pairs can talk.
  Pairs best;
  const size_t most = std::min(from.size(), to.size());
  for (size_t shift = 0; shift < to.size() && best.size() < most; ++shift) {
    Pairs pairs;
    for (size_t i = 0; i < most; ++i) {
      const PortId dst = to[(i + shift) % to.size()];
      if (fabric.CanReach(from[i], dst)) pairs.emplace_back(from[i], dst);
    }
    if (pairs.size() > best.size()) best = std::move(pairs);
  }
  return best;
}

std::vector<Pairs> Halves(const Fabric& fabric, const std::vector<PortId>& ports) {
  std::vector<PortId> placed = ports;
  std::erase_if(placed, [&](PortId port) { return fabric.port(port).leaf == kNone; });
  std::vector<Pairs> halves;
  for (const std::vector<Group>& leaves : LeavesByIsland(fabric, placed)) {
    const size_t half = (leaves.size() + 1) / 2;
    for (size_t i = 0; i < half && leaves.size() > 1; ++i) {
      const Group& other = leaves[(i + half) % leaves.size()];
      if (fabric.UplinkHops(leaves[i].front(), other.front()) <= 0) continue;
      Pairs pairs = PairLeaves(fabric, leaves[i], other);
      if (!pairs.empty()) halves.push_back(std::move(pairs));
    }
  }
  return halves;
}

std::vector<PortId> Incast::Ports() const {
  std::vector<PortId> ports = senders;
  ports.push_back(target);
  if (has_victim()) ports.insert(ports.end(), {victim.first, victim.second});
  return ports;
}

std::vector<Incast> Incasts(const Fabric& fabric, const std::vector<PortId>& ports, int senders) {
  std::vector<Incast> incasts;
  for (const std::vector<Group>& leaves : LeavesByIsland(fabric, ports)) {
    for (size_t i = 0; i < leaves.size(); ++i) {
      Incast incast = IncastInto(fabric, leaves, i, senders);
      if (incast.senders.size() >= 2) incasts.push_back(std::move(incast));
    }
  }
  return incasts;
}

Pairs ForbiddenPairs(const Fabric& fabric, const std::vector<PortId>& ports) {
  std::map<int, std::map<int, Group>> planes;  // As cabled; then by tenant.
  for (const PortId id : ports) {
    const Port& port = fabric.port(id);
    planes[fabric.spec().plane_of_rail(port.rail)][port.tenant].push_back(id);
  }
  std::set<PortPair> pairs;
  for (const auto& [plane, by_tenant] : planes) {
    std::vector<const Group*> tenants;
    for (const auto& [tenant, members] : by_tenant) tenants.push_back(&members);
    const size_t others = tenants.size() - 1;
    const size_t tried = std::min<size_t>(others, kTenantsTried);
    for (size_t own = 0; own < tenants.size(); ++own) {
      for (size_t i = 0; i < tenants[own]->size() * tried; ++i) {
        const Group& other = *tenants[(own + 1 + i % others) % tenants.size()];
        const PortId src = (*tenants[own])[i / tried];
        const PortId dst = other[i / tried % other.size()];
        pairs.insert({{src, dst}, {dst, src}});
      }
    }
  }
  return {pairs.begin(), pairs.end()};
}

Pairs FrontendPairs(const Fabric& fabric, const std::vector<PortId>& ports) {
  Group hosts;
  for (const PortId port : ports) {
    if (hosts.empty() || fabric.port(hosts.back()).host != fabric.port(port).host)
      hosts.push_back(port);
  }
  if (hosts.size() < 2) return {};
  Pairs pairs = Hops(hosts);
  if (hosts.size() == 2) return pairs;
  for (const auto& [src, dst] : Hops(hosts)) pairs.emplace_back(dst, src);
  return pairs;
}

}  // namespace railcheck
