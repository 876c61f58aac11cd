#include "sim/fair_share.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <queue>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"

namespace railcheck::sim {

namespace {

// A wire that several demands cross, or the tightest limit that one demand has to itself.
struct Bottleneck {
  double left_bps = 0;
  double shares = 0;  // Of the demands that still rise.
  int first = 0;      // Its demands, in a list of all.
  int count = 0;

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
  std::vector<int> members;
  const auto add = [&](double bps, int room) {
    bottlenecks.push_back({.left_bps = bps, .first = static_cast<int>(members.size())});
    members.resize(members.size() + room);
    return static_cast<int>(bottlenecks.size()) - 1;
  };
  const auto join = [&](int index, int demand, double share) {
    Bottleneck& bottleneck = bottlenecks[index];
    bottleneck.shares += share;
    members[bottleneck.first + bottleneck.count++] = demand;
  };
  std::vector<double> rates(demands.size(), -1);
  size_t rising = 0;
  for (int i = 0; i < std::ssize(demands); ++i) {
    double own_bps = demands[i].most_bps;
    double shared_bps = HUGE_VAL;  // The most that its shared wires could give it.
    bool is_alone = true;
    for (const Crossing& crossing : *demands[i].course) {
      if (crossings[crossing.wire] == 1) {
        if (crossing.share >= kNoShare)
          own_bps = std::min(own_bps, capacity(crossing.wire) / crossing.share);
        continue;
      }
      is_alone = false;
      int& index = of_wire[crossing.wire];
      if (index == kNone) index = add(capacity(crossing.wire), crossings[crossing.wire]);
      join(index, i, crossing.share);
      if (crossing.share == 1) shared_bps = std::min(shared_bps, bottlenecks[index].left_bps);
    }
    if (is_alone) {
      rates[i] = own_bps;
      continue;
    }
    if (own_bps < shared_bps) join(add(own_bps, 1), i, 1);
    ++rising;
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
    const Bottleneck& full = bottlenecks[index];
    if (full.shares < kNoShare) continue;
    if (full.Level() > level * (1 + 1e-9)) {
      lowest.emplace(full.Level(), index);
      continue;
    }
    for (const int demand : absl::MakeConstSpan(members).subspan(full.first, full.count)) {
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
