#include "sim/routing.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

namespace railcheck {

namespace {

using Hops = std::vector<std::vector<sim::Routing::Hop>>;
constexpr int kPods = 3;
constexpr int kLeaves = 3 * kPods;
constexpr int kSpines = 2 * kPods;
constexpr int kSwitches = kLeaves + kSpines + 2;

// Three tiers with parallel links, of which that share is missing.
Hops TornPods(double missing, int seed) {
  std::mt19937 random(seed);
  Hops hops(kSwitches);
  sim::WireId wire = 0;
  const auto join = [&](SwitchId lower, SwitchId upper) {
    wire += 2;
    if (std::bernoulli_distribution(missing)(random)) return;
    hops[lower].push_back({wire, upper});
    hops[upper].push_back({wire ^ 1, lower});
  };
  for (SwitchId leaf = 0; leaf < kLeaves; ++leaf) {
    for (int link = 0; link < 4; ++link) join(leaf, kLeaves + leaf / 3 * 2 + link / 2);
  }
  for (int spine = 0; spine < kSpines; ++spine)
    join(kLeaves + spine, kLeaves + kSpines + spine % 2);
  return hops;
}

std::set<std::pair<sim::WireId, SwitchId>> ShortestHops(const Hops& hops, SwitchId from,
                                                        SwitchId leaf) {
  std::vector<int> distances(kSwitches, kSwitches);
  distances[leaf] = 0;
  for (int pass = 0; pass < kSwitches; ++pass) {
    for (SwitchId at = 0; at < kSwitches; ++at) {
      for (const auto& hop : hops[at])
        distances[at] = std::min(distances[at], distances[hop.to] + 1);
    }
  }
  std::set<std::pair<sim::WireId, SwitchId>> shortest;
  for (const auto& hop : hops[from]) {
    if (distances[hop.to] < distances[from]) shortest.emplace(hop.wire, hop.to);
  }
  return shortest;
}

TEST(Routing, SharedTablesGiveEachLeafItsOwnShortestHops) {
  for (int seed = 0; seed < 60; ++seed) {
    const Hops hops = TornPods(seed % 6 * 0.1, seed);
    const sim::Routing routing(hops);
    for (SwitchId leaf = 0; leaf < kLeaves; ++leaf) {
      for (SwitchId from = 0; from < kSwitches; ++from) {
        if (from == leaf) continue;
        std::set<std::pair<sim::WireId, SwitchId>> chosen;
        for (size_t i = 0; i < routing.Choices(from, leaf); ++i) {
          const sim::Routing::Hop hop = routing.Choice(from, leaf, i);
          EXPECT_TRUE(chosen.emplace(hop.wire, hop.to).second);
        }
        EXPECT_EQ(chosen, ShortestHops(hops, from, leaf)) << seed << ": " << from << " to " << leaf;
      }
    }
  }
}

}  // namespace

}  // namespace railcheck
