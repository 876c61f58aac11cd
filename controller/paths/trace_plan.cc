#include "controller/paths/trace_plan.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "controller/paths/path_cache.h"

namespace railcheck {
namespace {

// Of the leaf pairs whose links all have a label, so many need more before a round can fill them.
constexpr double kUnmatchedShare = 0.04;

}  // namespace

// A switch answers from its CPU, which is far slower than its ports.
absl::Duration AnswerTimeout(const v1::Stage& stage) {
  return std::clamp(absl::Nanoseconds(stage.limits().write_latency_ns()) * 25,
                    absl::Milliseconds(100), absl::Seconds(2));
}

double BusiestAnswers(const Fabric& fabric, const std::vector<FlowKey>& keys, int hop) {
  std::map<std::pair<SwitchId, SwitchId>, int> between;
  for (const FlowKey& key : keys) ++between[{fabric.port(key.src).leaf, fabric.port(key.dst).leaf}];
  std::vector<double> answers(fabric.switches().size());
  std::vector<double> arriving(answers.size());
  for (const auto& [leaves, count] : between) {
    if (hop + 1 == fabric.Distance(leaves.first, leaves.second)) {
      answers[leaves.second] += count;
      continue;
    }
    std::vector<std::pair<SwitchId, double>> front = {{leaves.first, count}};
    for (int step = 0; step <= hop; ++step) {
      for (const auto& [at, packets] : std::exchange(front, {})) {
        const std::vector<LinkId> choices = fabric.NextLinks(at, leaves.second);
        for (const LinkId link : choices) {
          const SwitchId next = fabric.To(link);
          if (arriving[next] == 0) front.emplace_back(next, 0);
          arriving[next] += packets / choices.size();
        }
      }
      for (auto& [node, packets] : front) packets = std::exchange(arriving[node], 0);
    }
    for (const auto& [node, packets] : front) answers[node] += packets;
  }
  return answers.empty() ? 0 : *std::ranges::max_element(answers);
}

// Leaves trace in pairs, asking the top tier and the far leaf. A leaf asks for more labels while
// one of its ways to the top has none.
double TracingSeconds(const Fabric& fabric, const v1::Stage& stage,
                      const std::vector<UplinkId>& uplinks, int rounds) {
  if (fabric.spec().adaptive_routing() || !KnowsSwitchAddresses(fabric)) return 0;
  std::map<int, std::set<SwitchId>> tiers;
  std::map<int, double> links_up;  // By tier.
  double leaf_ports = 0;
  for (const UplinkId id : uplinks) {
    const Uplink& uplink = fabric.uplinks()[id];
    const Switch& lower = fabric.node(uplink.lower);
    if (tiers[lower.tier].insert(uplink.lower).second) leaf_ports += lower.ports.size();
    tiers[fabric.node(uplink.upper).tier].insert(uplink.upper);
    ++links_up[lower.tier];
  }
  double ways = 1;
  for (const auto& [tier, links] : links_up) ways *= links / tiers[tier].size();
  const double leaves = tiers[0].size();
  if (ways <= 1 || leaves == 0) return 0;

  // The seconds that one label takes at the far leaves, and at the top.
  const double labels = std::max(links_up[0], leaf_ports);
  const double per_answer = kTraceHeadroom / fabric.spec().icmp_replies_per_second();
  const double at_leaves = per_answer * labels / leaves;
  const double at_top = per_answer * labels / tiers.rbegin()->second.size();
  const double waits = 2 * absl::ToDoubleSeconds(AnswerTimeout(stage));
  const auto more_for = [&](double share, double of) {
    return (1 - std::pow(1 - share, of)) * (waits + kMoreLabels * at_leaves) +
           share * kMoreLabels * at_top;
  };

  double seconds = waits + kFirstLabels * (at_leaves + at_top);
  for (int had = kFirstLabels; had < kMostLabels; had += kMoreLabels)
    seconds += more_for(1 - std::exp(-ways * std::exp(-had * labels / links_up[0])), leaves);
  // On more tiers, further rounds take the place of further traces.
  return seconds + (links_up.size() > 1 ? 0 : rounds * more_for(kUnmatchedShare, leaves / 2));
}

}  // namespace railcheck
