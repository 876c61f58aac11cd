#include "controller/stages/estimate.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "controller/diagnosis/routing_experiments.h"
#include "controller/model/pair_set.h"
#include "controller/model/pattern.h"
#include "controller/paths/pcie_load.h"
#include "controller/paths/round_builder.h"
#include "controller/paths/trace_plan.h"
#include "controller/stages/counter_test.h"
#include "controller/stages/patterns.h"

namespace railcheck {
namespace {

// The parts for each host come from tests/bench/scale.sh, where the agents share the controller's
// two cores, so they err on the long side.
struct Overhead {
  double fixed_seconds;
  double seconds_per_host;

  double On(const Scope& scope) const {
    return fixed_seconds + seconds_per_host * scope.AllHosts().size();
  }
};

constexpr Overhead kTurnOverhead = {0.02, 0.00013};  // Messages, and the wait for fresh counters.
// The first round's set-up, retests of stray results, and a share of the survey and the report.
constexpr Overhead kStageOverhead = {0.2, 0.003};

constexpr double kUsualShareOfLatencyLimit = 0.25;
constexpr int kSampledRounds = 8;

double TurnSeconds(const Scope& scope, const v1::Stage& stage, v1::Probe probe) {
  const double duration = stage.probe().duration_us() / 1e6;
  if (IsBandwidth(probe)) return duration + kTurnOverhead.On(scope);
  const double round_trip_ns =
      IsRead(probe) ? stage.limits().read_latency_ns() : 2.0 * stage.limits().write_latency_ns();
  return kTurnOverhead.On(scope) +
         std::min(duration, stage.probe().latency_samples() * round_trip_ns / 1e9 *
                                kUsualShareOfLatencyLimit);
}

// How many turns it takes to load every port.
int TurnsOnSharedPcie(const Fabric& fabric, const v1::Stage& stage) {
  PcieTurns turns(fabric, stage.probe().gpu_memory());
  int last = 0;
  for (PortId port = 0; port < std::ssize(fabric.ports()); ++port)
    last = std::max(last, turns.Place({port}));
  return last + 1;
}

double RoundSeconds(const Fabric& fabric, const Scope& scope, const v1::Stage& stage,
                    const Pairs& pairs) {
  double seconds = 0;
  int turn = kNone;
  for (const Flow& flow : ScreeningRound(fabric, pairs, ProbesOf(stage), stage.probe(), 0).flows) {
    if (std::exchange(turn, flow.turn) != flow.turn)
      seconds += TurnSeconds(scope, stage, flow.probe);
  }
  return seconds;
}

}  // namespace

StageEstimate EstimateSchedule(const Fabric& fabric, const Scope& scope, const v1::Stage& stage) {
  const Schedule schedule = ScheduleStage(fabric, scope, stage);
  const int stride = std::max(1, schedule.rounds / kSampledRounds);
  StageEstimate estimate;
  int sampled = 0;
  for (int round = 0; round < schedule.rounds; ++round) {
    const Pairs pairs = schedule.pairs(round);
    if (pairs.empty()) continue;
    estimate.pairs += pairs.size();
    if (estimate.rounds++ % stride != 0) continue;
    estimate.seconds += RoundSeconds(fabric, scope, stage, pairs);
    ++sampled;
  }
  if (sampled > 0)
    estimate.seconds = kStageOverhead.On(scope) + estimate.seconds * estimate.rounds / sampled;
  return estimate;
}

StageEstimate EstimateUplinks(const Fabric& fabric, const Scope& scope, const v1::Stage& stage) {
  const std::vector<UplinkId> uplinks = UplinksInScope(fabric, scope);
  if (uplinks.empty()) return {};
  std::map<SwitchId, double> demand;
  for (const PortId port : scope.AllPorts())
    demand[fabric.port(port).leaf] += fabric.port(port).rate_bps;
  std::map<SwitchId, int> links;
  for (const UplinkId uplink : uplinks) {
    ++links[fabric.uplinks()[uplink].lower];
    ++links[fabric.uplinks()[uplink].upper];
  }
  int passes = 1;
  for (const auto& [node, count] : links) {
    if (demand[node] > 0)
      passes = std::max<int>(
          passes, std::ceil(count * fabric.spec().uplink_bps() * kFullLoad / demand[node]));
  }
  passes *= TurnsOnSharedPcie(fabric, stage);
  StageEstimate estimate{.rounds = 2 * passes, .uplinks = static_cast<int>(uplinks.size())};
  const int cap = stage.probe().max_parallel_latency();
  const int latency_turns = cap == 0 ? 1 : (scope.AllPorts().size() / 2 + cap - 1) / cap;
  for (const v1::Probe probe : kProbes) {
    if (ProbesOf(stage).Has(probe))
      estimate.seconds += estimate.rounds * TurnSeconds(scope, stage, probe) *
                          (IsBandwidth(probe) ? 1 : latency_turns);
  }
  if (fabric.spec().adaptive_routing() && stage.probe().duration_us() < kSettledLoadMicros)
    estimate.seconds +=
        estimate.rounds * ((kSettledLoadMicros - stage.probe().duration_us()) / 1e6);
  estimate.seconds += kStageOverhead.On(scope);
  estimate.seconds += RoutingExperiments::Seconds(fabric, stage, uplinks);
  estimate.seconds += TracingSeconds(fabric, stage, uplinks, estimate.rounds);
  estimate.seconds += CountingSeconds(fabric, stage, uplinks, estimate.rounds);
  return estimate;
}

StageEstimate EstimateRounds(int rounds, double seconds_each) {
  constexpr double kSetUpSeconds = 0.05;  // A workload's round is set up when the last is over.
  return {.rounds = rounds, .seconds = rounds * (seconds_each + kSetUpSeconds)};
}

std::vector<StageEstimate> EstimateStages(const Fabric& fabric, const Scope& scope,
                                          const v1::Profile& profile) {
  std::vector<StageEstimate> estimates;
  for (const v1::Stage& stage : profile.stages()) {
    const bool runs = stage.extent() != v1::Stage::EXTENT_CARRIED &&
                      WhyNotApplicable(fabric, scope, stage) == nullptr;
    estimates.push_back(runs ? PatternOf(stage).estimate(fabric, scope, stage) : StageEstimate());
  }
  return estimates;
}

int64_t CountPairs(const Fabric& fabric, const Scope& scope, const v1::Profile& profile) {
  PairSet pairs;
  for (const v1::Stage& stage : profile.stages()) {
    const Schedule schedule = ScheduleStage(fabric, scope, stage);
    for (int round = 0; round < schedule.rounds; ++round) {
      for (const auto& [src, dst] : schedule.pairs(round)) pairs.Insert(src, dst);
    }
  }
  return pairs.size();
}

}  // namespace railcheck
