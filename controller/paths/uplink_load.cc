#include "controller/paths/uplink_load.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/container/inlined_vector.h"
#include "controller/model/round.h"

namespace railcheck {
namespace {

double PairBps(const Fabric& fabric, const PortPair& pair) {
  return std::min(fabric.port(pair.first).rate_bps, fabric.port(pair.second).rate_bps);
}

// The sets of uplinks that flows are hashed over, in each direction: a leaf's, and a pod's. A pod
// goes by the first of its spines.
class UplinkSets {
 public:
  explicit UplinkSets(const Fabric& fabric)
      : fabric_(fabric), pods_(fabric.switches().size(), kNone), bps_(fabric.switches().size()) {
    for (SwitchId id = 0; id < std::ssize(pods_); ++id) {
      const Switch& leaf = fabric.node(id);
      if (leaf.tier != 0 || leaf.links_out.empty()) continue;
      bps_[id] = leaf.uplink_capacity_bps;
      std::vector<SwitchId> spines;
      spines.reserve(leaf.links_out.size());
      for (const LinkId link : leaf.links_out) spines.push_back(fabric.To(link));
      std::ranges::sort(spines);
      spines.erase(std::unique(spines.begin(), spines.end()), spines.end());
      pods_[id] = spines.front();
      if (bps_[pods_[id]] > 0) continue;
      for (const SwitchId spine : spines) {
        bps_[pods_[id]] += fabric.spec().uplink_bps() *
                           std::ranges::count_if(fabric.node(spine).links_out, Fabric::LeadsUp);
      }
    }
  }

  size_t size() const { return 2 * bps_.size(); }
  double CapacityOf(int set) const { return bps_[set / 2]; }

  absl::InlinedVector<int, 4> CrossedBy(const PortPair& pair) const {
    const int hops = fabric_.UplinkHops(pair.first, pair.second);
    if (hops <= 0) return {};
    const SwitchId from = fabric_.port(pair.first).leaf;
    const SwitchId to = fabric_.port(pair.second).leaf;
    absl::InlinedVector<int, 4> sets = {2 * from, 2 * to + 1};
    if (hops > 2) sets.insert(sets.end(), {2 * pods_[from], 2 * pods_[to] + 1});
    sets.erase(std::remove_if(sets.begin(), sets.end(),
                              [&](int set) { return set < 0 || CapacityOf(set) == 0; }),
               sets.end());
    return sets;
  }

 private:
  const Fabric& fabric_;
  std::vector<SwitchId> pods_;  // By leaf.
  std::vector<double> bps_;     // By leaf or pod.
};

// By leaf: the pairs that leave it, and those that enter it.
std::vector<std::array<int, 2>> PairsAtLeaves(const Fabric& fabric, const Pairs& pairs) {
  std::vector<std::array<int, 2>> counts(fabric.switches().size());
  for (const auto& [src, dst] : pairs) {
    if (fabric.UplinkHops(src, dst) <= 0) continue;
    ++counts[fabric.port(src).leaf][0];
    ++counts[fabric.port(dst).leaf][1];
  }
  return counts;
}

// The mean share of its rate that each of `flows` keeps, on `links` that hold `room` of them each.
double HashedShare(int flows, double links, double room) {
  if (links <= 1) return std::min(1.0, room / flows);
  double unused = 0;
  double chance = std::pow(1 - 1 / links, flows);  // That a link has `k` of them.
  for (int k = 0; k < room && k <= flows; ++k) {
    unused += chance * (room - k);
    chance *= (flows - k) / (k + 1.0) / (links - 1);
  }
  return (room - unused) * links / flows;
}

}  // namespace

std::vector<int> ThinnedTurns(const Fabric& fabric, const Pairs& pairs, double share) {
  const UplinkSets sets(fabric);
  std::vector<double> bps(sets.size());
  std::vector<int> flows(sets.size());
  int count = 1;
  for (const PortPair& pair : pairs) {
    if (fabric.UplinkHops(pair.first, pair.second) == kNone)
      count = std::max<int>(count, std::ceil(1 / share));
    for (const int set : sets.CrossedBy(pair)) {
      bps[set] += PairBps(fabric, pair);
      const int wanted = std::ceil(bps[set] * kFullLoad / (share * sets.CapacityOf(set)));
      count = std::max(count, std::min(wanted, ++flows[set]));
    }
  }

  std::vector<int> turns;
  turns.reserve(pairs.size());
  std::vector<double> filled(sets.size() * count);  // By set and turn.
  std::vector<int> unknown(fabric.rail_count());
  for (const PortPair& pair : pairs) {
    // Without cabling, neighbours in the host list are the likeliest to share a leaf.
    if (fabric.UplinkHops(pair.first, pair.second) == kNone) {
      turns.push_back(unknown[fabric.port(pair.first).rail]++ % count);
      continue;
    }
    const absl::InlinedVector<int, 4> crossed = sets.CrossedBy(pair);
    int best = 0;
    double least = HUGE_VAL;
    for (int turn = 0; turn < count; ++turn) {
      // Squares weigh the fullest most, and still tell the others apart.
      double crowd = 0;
      for (const int set : crossed)
        crowd += filled[set * count + turn] * filled[set * count + turn];
      if (crowd >= least) continue;
      least = crowd;
      best = turn;
    }
    for (const int set : crossed)
      filled[set * count + best] += PairBps(fabric, pair) / sets.CapacityOf(set);
    turns.push_back(best);
  }
  return turns;
}

int MostAtALeaf(const Fabric& fabric, const Pairs& pairs) {
  int most = 0;
  for (const auto& [out, in] : PairsAtLeaves(fabric, pairs)) most = std::max({most, out, in});
  return most;
}

double CrowdedBps(const Fabric& fabric, const Pairs& pairs, Hashing hashing) {
  const std::vector<std::array<int, 2>> counts = PairsAtLeaves(fabric, pairs);
  double total = 0;
  for (const PortPair& pair : pairs) {
    const double bps = PairBps(fabric, pair);
    const auto share_at = [&](PortId port, int way) {
      const SwitchId leaf = fabric.port(port).leaf;
      const double capacity = fabric.node(leaf).uplink_capacity_bps;
      const double links = hashing == Hashing::kEven || fabric.RoutesAdaptively(leaf)
                               ? 1
                               : capacity / fabric.spec().uplink_bps();
      return HashedShare(counts[leaf][way], links, capacity / links / bps);
    };
    const bool crosses = fabric.UplinkHops(pair.first, pair.second) > 0;
    total += bps * (crosses ? std::min(share_at(pair.first, 0), share_at(pair.second, 1)) : 1);
  }
  return total;
}

}  // namespace railcheck
