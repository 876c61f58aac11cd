#include <algorithm>
#include <map>
#include <tuple>

#include "controller/model/schedule.h"
#include "controller/stages/patterns.h"

namespace railcheck {
namespace {

constexpr size_t kPartners = 2;

class PartnerGraph {
 public:
  explicit PartnerGraph(const Fabric& fabric) : fabric_(fabric), partners_(fabric.ports().size()) {}

  bool CanJoin(PortId a, PortId b) const {
    return fabric_.CanReach(a, b) && std::ranges::find(partners_[a], b) == partners_[a].end();
  }

  void Join(PortId a, PortId b) {
    if (!CanJoin(a, b)) return;
    partners_[a].push_back(b);
    partners_[b].push_back(a);
    edges_.emplace_back(a, b);
  }

  size_t PartnerCount(PortId port) const { return partners_[port].size(); }
  const Pairs& edges() const { return edges_; }

 private:
  const Fabric& fabric_;
  std::vector<absl::InlinedVector<PortId, kPartners>> partners_;
  Pairs edges_;
};

// Like ports on one leaf form a ring. Without cabling a rail does: neighbours in the host list are
// the likeliest to share a leaf.
void JoinLeafMates(const Fabric& fabric, const std::vector<PortId>& ports, PartnerGraph& graph) {
  std::map<std::tuple<SwitchId, int, double>, std::vector<PortId>> rings;
  for (const PortId id : ports) {
    const Port& port = fabric.port(id);
    rings[{port.leaf, port.rail, port.rate_bps}].push_back(id);
  }
  for (const auto& [key, ring] : rings) {
    for (size_t i = 0; i < ring.size(); ++i) graph.Join(ring[i], ring[(i + 1) % ring.size()]);
  }
}

PortId BestPartner(const Fabric& fabric, const std::vector<PortId>& ports,
                   const PartnerGraph& graph, PortId id) {
  const Port& port = fabric.port(id);
  const auto drawbacks = [&](PortId other) {
    return std::make_tuple(fabric.port(other).rate_bps < port.rate_bps,
                           fabric.UplinkHops(id, other) != 0, fabric.port(other).rail != port.rail,
                           graph.PartnerCount(other));
  };
  PortId best = kNone;
  for (const PortId other : ports) {
    if (graph.CanJoin(id, other) && (best == kNone || drawbacks(other) < drawbacks(best))) {
      best = other;
    }
  }
  return best;
}

// Every port against two partners, leaf-mates first, in both directions. A port is in one pair a
// round.
Schedule LineRateSchedule(const Fabric& fabric, const std::vector<PortId>& ports) {
  PartnerGraph graph(fabric);
  JoinLeafMates(fabric, ports, graph);
  for (const PortId port : ports) {
    while (graph.PartnerCount(port) < kPartners) {
      const PortId partner = BestPartner(fabric, ports, graph, port);
      if (partner == kNone) break;
      graph.Join(port, partner);
    }
  }

  // Each edge takes the first two rounds in which both its ports are free: there, and back.
  std::vector<Pairs> rounds;
  std::vector<std::vector<bool>> busy;
  for (const auto& [a, b] : graph.edges()) {
    size_t slot = 0;
    while (slot < busy.size() && (busy[slot][a] || busy[slot][b])) ++slot;
    if (slot == busy.size()) {
      busy.emplace_back(fabric.ports().size());
      rounds.resize(2 * busy.size());
    }
    busy[slot][a] = busy[slot][b] = true;
    rounds[2 * slot].emplace_back(a, b);
    rounds[2 * slot + 1].emplace_back(b, a);
  }
  return Schedule::Of(std::move(rounds));
}

}  // namespace

const Pattern kLineRatePattern = {.title = "each port alone, at line rate",
                                  .subject = Subject::kPorts,
                                  .default_probes = kAllProbes,
                                  .schedule = LineRateSchedule};

}  // namespace railcheck
