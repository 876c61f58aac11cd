#include "sim/fair_share.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace railcheck::sim {

namespace {

// A wire, or one demand's own limit.
struct Bottleneck {
  double left_bps = 0;
  double shares = 0;  // Of the demands that still rise.
  std::vector<int> demands;

  double Level() const { return std::max(0.0, left_bps) / shares; }
};

constexpr double kNoShare = 1e-6;

}  // namespace

std::vector<double> FairRates(const std::vector<Demand>& demands,
                              const std::function<double(WireId)>& capacity) {
  std::vector<Bottleneck> bottlenecks;
  absl::flat_hash_map<WireId, int> of_wire;
  for (int i = 0; i < std::ssize(demands); ++i) {
    bottlenecks.push_back({demands[i].most_bps, 1, {i}});
    for (const Crossing& crossing : *demands[i].course) {
      const auto [entry, added] = of_wire.try_emplace(crossing.wire, bottlenecks.size());
      if (added) bottlenecks.push_back({capacity(crossing.wire)});
      bottlenecks[entry->second].shares += crossing.share;
      bottlenecks[entry->second].demands.push_back(i);
    }
  }
  // A bottleneck's level only rises, so a stale entry is put back when it comes up.
  using Entry = std::pair<double, int>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> lowest;
  for (int i = 0; i < std::ssize(bottlenecks); ++i) lowest.emplace(bottlenecks[i].Level(), i);
  std::vector<double> rates(demands.size(), -1);
  for (size_t rising = demands.size(); rising > 0;) {
    const auto [level, index] = lowest.top();
    lowest.pop();
    if (bottlenecks[index].shares < kNoShare) continue;
    if (bottlenecks[index].Level() > level * (1 + 1e-9)) {
      lowest.emplace(bottlenecks[index].Level(), index);
      continue;
    }
    for (const int demand : bottlenecks[index].demands) {
      if (rates[demand] >= 0) continue;
      rates[demand] = level;
      --rising;
      for (const Crossing& crossing : *demands[demand].course) {
        Bottleneck& wire = bottlenecks[of_wire[crossing.wire]];
        wire.left_bps -= level * crossing.share;
        wire.shares -= crossing.share;
      }
    }
  }
  return rates;
}

}  // namespace railcheck::sim
