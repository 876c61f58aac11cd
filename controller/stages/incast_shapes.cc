#include "controller/stages/incast_shapes.h"

#include <algorithm>

namespace railcheck {

namespace {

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
      const bool is_local =
          !incast.senders.empty() && fabric.UplinkHops(incast.senders.front(), incast.target) == 0;
      if (incast.senders.size() >= 2) incasts.push_back(std::move(incast));
      if (!fabric.spec().adaptive_routing() || is_local) continue;
      Incast local = IncastInto(fabric, {leaves[i]}, 0, senders);
      if (local.senders.size() >= 2 && fabric.port(local.target).leaf != kNone)
        incasts.push_back(std::move(local));
    }
  }
  return incasts;
}

}  // namespace railcheck
