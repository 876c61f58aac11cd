#include "controller/stages/matrix_round.h"

#include <algorithm>

#include "controller/paths/round_builder.h"
#include "controller/paths/uplink_load.h"
#include "controller/stages/patterns.h"

namespace railcheck {
namespace {

// With a third of the uplinks' capacity in use, and 16 labels a pair, one pair in fifty meets a
// full link. With a half, every other pair does, and a screen is too short for congestion control
// to make up for that.
constexpr double kUsualShare = 0.35;
constexpr double kThinShare = 0.17;
// Of its rate. Flows that an experiment puts on one link get two thirds at most.
constexpr double kUnhindered = 0.75;

// Long enough for a gigabyte, and for many messages on each queue pair. 0 if that saves little.
uint64_t ScreenMicros(const Fabric& fabric, const v1::ProbeSettings& settings) {
  constexpr double kLeastMicros = 20'000;
  const double bytes = std::max(1e9, 4096.0 * settings.message_size());
  const double slowest = std::ranges::min_element(fabric.ports(), {}, &Port::rate_bps)->rate_bps;
  const auto micros = static_cast<uint64_t>(std::max(kLeastMicros, 8e6 * bytes / slowest));
  return settings.short_screens() && 2 * micros <= settings.duration_us() ? micros : 0;
}

Thinning ThinningOf(const Fabric& fabric, const Pairs& pairs, MatrixStyle style) {
  if (style.spreads || style.attempt > 0) {
    return {style.crowded || style.attempt >= kCarefulAttempt ? kThinShare : kUsualShare,
            kSpreadQueuePairs};
  }
  // Flows on one path collide however few they are, unless each has its leaf's uplinks to itself.
  constexpr double kOneAtATime = 1e-3;
  const bool has_two_tiers = std::ranges::all_of(pairs, [&](const PortPair& pair) {
    return fabric.UplinkHops(pair.first, pair.second) != kNone &&
           fabric.UplinkHops(pair.first, pair.second) <= 2;
  });
  return {has_two_tiers && MostAtALeaf(fabric, pairs) <= 2 ? kOneAtATime : 0};
}

// A read's payload takes the path of the pair's reverse.
bool AreDisjoint(const Fabric& fabric, const Pairs& pairs, const DisjointLabels& disjoint) {
  return !disjoint.empty() && std::ranges::all_of(pairs, [&](const PortPair& pair) {
    return fabric.UplinkHops(pair.first, pair.second) == 0 ||
           (disjoint.contains(pair) && disjoint.contains({pair.second, pair.first}));
  });
}

}  // namespace

DisjointLabels DisjointLabelsOf(const Fabric& fabric, const RoundResult& experiment) {
  const v1::Routing& routing = fabric.spec().routing();
  if (routing.balancing() != v1::Routing::BALANCING_HASHED || routing.hashes_queue_pair())
    return {};
  DisjointLabels labels;
  for (size_t i = 0; i < experiment.round.flows.size(); ++i) {
    const Flow& flow = experiment.round.flows[i];
    const Connection& pair = experiment.round.ConnectionOf(flow);
    if (!IsBandwidth(flow.probe) || flow.turn > 0 || fabric.RoutesAdaptively(pair.src, pair.dst) ||
        experiment.measurements[i].outcome != v1::OUTCOME_OK ||
        experiment.measurements[i].payload_bps < kUnhindered * flow.offered_bps)
      return {};
    labels[{pair.src, pair.dst}] = pair.src_label;
  }
  return labels;
}

Round MatrixRound(const Fabric& fabric, const v1::Stage& stage, const Pairs& pairs,
                  MatrixStyle style, uint64_t seed, const DisjointLabels& disjoint) {
  const bool is_disjoint =
      !style.spreads && style.attempt == 0 && AreDisjoint(fabric, pairs, disjoint);
  Round round = ScreeningRound(fabric, pairs, ProbesOf(stage), stage.probe(), seed,
                               is_disjoint ? Thinning() : ThinningOf(fabric, pairs, style));
  for (Connection& pair : round.connections) {
    if (!is_disjoint || !disjoint.contains({pair.src, pair.dst})) continue;
    pair.src_label = disjoint.at({pair.src, pair.dst});
    pair.dst_label = disjoint.at({pair.dst, pair.src});
  }
  for (Flow& flow : round.flows) flow.shared &= !is_disjoint;
  round.attempt = style.attempt;
  if (style.attempt == 0 ? style.spreads && style.is_large : style.attempt < kCarefulAttempt)
    round.screen_us = ScreenMicros(fabric, stage.probe());
  return round;
}

}  // namespace railcheck
