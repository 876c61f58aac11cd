#include "sim/fair_share.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <utility>

#include "absl/container/inlined_vector.h"

namespace railcheck::sim {

namespace {

// A wire that several demands cross, or the tightest limit that one demand has to itself.
struct Bottleneck {
  double left_bps = 0;
  double shares = 0;  // Of the demands that still rise.
  absl::InlinedVector<int, 4> demands;

  double Level() const { return std::max(0.0, left_bps) / shares; }
};

constexpr double kNoShare = 1e-6;

std::vector<int> CountCrossings(const std::vector<Demand>& demands) {
  std::vector<int> crossings;
  for (const Demand& demand : demands) {
    for (const Crossing& crossing : *demand.course) {
      if (crossing.wire >= std::ssize(crossings)) crossings.resize(crossing.wire + 1);
      ++crossings[crossing.wire];
    }
  }
  return crossings;
}

}  // namespace

std::vector<double> FairRates(const std::vector<Demand>& demands,
                              const std::function<double(WireId)>& capacity) {
  const std::vector<int> crossings = CountCrossings(demands);
  std::vector<int> of_wire(crossings.size(), kNone);
  std::vector<Bottleneck> bottlenecks;
  bottlenecks.reserve(2 * demands.size());
  std::vector<double> rates(demands.size(), -1);
  size_t rising = 0;
  for (int i = 0; i < std::ssize(demands); ++i) {
    double own_bps = demands[i].most_bps;
    bool is_alone = true;
    for (const Crossing& crossing : *demands[i].course) {
      if (crossings[crossing.wire] == 1) {
        if (crossing.share >= kNoShare)
          own_bps = std::min(own_bps, capacity(crossing.wire) / crossing.share);
        continue;
      }
      is_alone = false;
      int& index = of_wire[crossing.wire];
      if (index == kNone) {
        index = bottlenecks.size();
        bottlenecks.push_back({capacity(crossing.wire)});
      }
      bottlenecks[index].shares += crossing.share;
      bottlenecks[index].demands.push_back(i);
    }
    if (is_alone) {
      rates[i] = own_bps;
    } else {
      bottlenecks.push_back({own_bps, 1, {i}});
      ++rising;
    }
  }
  // A bottleneck's level only rises, so a stale entry is put back when it comes up.
  using Entry = std::pair<double, int>;
  std::vector<Entry> entries;
  entries.reserve(bottlenecks.size());
  for (int i = 0; i < std::ssize(bottlenecks); ++i) entries.emplace_back(bottlenecks[i].Level(), i);
  std::priority_queue lowest(std::greater<>(), std::move(entries));
  while (rising > 0) {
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
        if (of_wire[crossing.wire] == kNone) continue;
        Bottleneck& wire = bottlenecks[of_wire[crossing.wire]];
        wire.left_bps -= level * crossing.share;
        wire.shares -= crossing.share;
      }
    }
  }
  return rates;
}

}  // namespace railcheck::sim
