#include "controller/stages/estimate.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/functional/function_ref.h"
#include "controller/diagnosis/routing_experiments.h"
#include "controller/model/pair_set.h"
#include "controller/model/pattern.h"
#include "controller/paths/pcie_load.h"
#include "controller/paths/round_builder.h"
#include "controller/paths/timetable.h"
#include "controller/paths/trace_plan.h"
#include "controller/stages/counter_test.h"
#include "controller/stages/matrix_round.h"
#include "controller/stages/patterns.h"
#include "controller/stages/rare_loss_load.h"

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
constexpr size_t kSampledRounds = 8;
constexpr double kControllerSecondsPerFlow = 2.4e-6;  // Of its event loop, from scale.sh.

absl::Duration UsualRoundTrip(const v1::Stage& stage, v1::Probe probe) {
  return kUsualShareOfLatencyLimit * absl::Nanoseconds(IsRead(probe)
                                                           ? stage.limits().read_latency_ns()
                                                           : 2 * stage.limits().write_latency_ns());
}

double TurnSeconds(const Scope& scope, const v1::Stage& stage, v1::Probe probe) {
  const double duration = stage.probe().duration_us() / 1e6;
  if (IsBandwidth(probe)) return duration + kTurnOverhead.On(scope);
  return kTurnOverhead.On(scope) +
         std::min(duration, stage.probe().latency_samples() *
                                absl::ToDoubleSeconds(UsualRoundTrip(stage, probe)));
}

// How many turns it takes to load every port.
int TurnsOnSharedPcie(const Fabric& fabric, const v1::Stage& stage) {
  PcieTurns turns(fabric, stage.probe().gpu_memory());
  int last = 0;
  for (PortId port = 0; port < std::ssize(fabric.ports()); ++port)
    last = std::max(last, turns.Place({port}));
  return last + 1;
}

double SteppedSeconds(const Scope& scope, const v1::Stage& stage, const Round& round) {
  double seconds = 0;
  int turn = kNone;
  for (const Flow& flow : round.flows) {
    if (std::exchange(turn, flow.turn) == flow.turn) continue;
    seconds += IsBandwidth(flow.probe)
                   ? round.DurationMicros(stage.probe()) / 1e6 + kTurnOverhead.On(scope)
                   : TurnSeconds(scope, stage, flow.probe);
  }
  return seconds;
}

double TimetabledSeconds(const v1::Stage& stage, const Round& round) {
  Timetable timetable(0);
  timetable.ExpectRoundTrip(v1::PROBE_WRITE_LAT, UsualRoundTrip(stage, v1::PROBE_WRITE_LAT));
  timetable.ExpectRoundTrip(v1::PROBE_READ_LAT, UsualRoundTrip(stage, v1::PROBE_READ_LAT));
  const absl::Time start = timetable.end();
  const absl::Duration grace = TimetableGrace(stage.probe(), round);
  int turn = kNone;
  for (const Flow& flow : round.flows) {
    if (std::exchange(turn, flow.turn) == flow.turn) continue;
    if (IsBandwidth(flow.probe)) {
      timetable.AddBandwidth(absl::Microseconds(round.DurationMicros(stage.probe())), grace);
    } else {
      timetable.AddLatency(stage, flow.probe);
    }
  }
  return absl::ToDoubleSeconds(timetable.end() - start);
}

// `add` is given a few of the rounds, and how many each stands for.
StageEstimate FromSamples(const Scope& scope, const Schedule& schedule,
                          absl::FunctionRef<void(const Pairs&, double, StageEstimate&)> add) {
  StageEstimate estimate;
  std::vector<int> rounds;
  for (int round = 0; round < schedule.rounds; ++round) {
    const int64_t pairs = schedule.SizeOf(round);
    estimate.pairs += pairs;
    if (pairs > 0) rounds.push_back(round);
  }
  estimate.rounds = rounds.size();
  const size_t samples = std::min(kSampledRounds, rounds.size());
  for (size_t i = 0; i < samples; ++i) {
    add(schedule.pairs(rounds[(2 * i + 1) * rounds.size() / (2 * samples)]),
        1.0 * rounds.size() / samples, estimate);
  }
  if (samples > 0) estimate.seconds += kStageOverhead.On(scope);
  return estimate;
}

StageEstimate EstimateMatrix(const Fabric& fabric, const Scope& scope, const v1::Stage& stage,
                             bool spreads) {
  const Schedule schedule = ScheduleStage(fabric, scope, stage);
  const int load_turns = TurnsOnSharedPcie(fabric, stage);
  return FromSamples(scope, schedule, [&](const Pairs& pairs, double count, StageEstimate& sum) {
    const Round round =
        MatrixRound(fabric, stage, pairs, MatrixStyle::Of(spreads, schedule.rounds), 0);
    const double load = load_turns * LoadSecondsFor(fabric, stage, round);
    // The controller works beside a timetable, and the slower of the two sets the pace.
    sum.seconds += count * (SuitsTimetable(stage.probe(), round)
                                ? std::max(load + TimetabledSeconds(stage, round),
                                           kControllerSecondsPerFlow * round.flows.size())
                                : load + SteppedSeconds(scope, stage, round));
  });
}

}  // namespace

StageEstimate EstimateSchedule(const Fabric& fabric, const Scope& scope, const v1::Stage& stage) {
  return FromSamples(scope, ScheduleStage(fabric, scope, stage),
                     [&](const Pairs& pairs, double count, StageEstimate& sum) {
                       sum.seconds +=
                           count * SteppedSeconds(scope, stage,
                                                  ScreeningRound(fabric, pairs, ProbesOf(stage),
                                                                 stage.probe(), 0));
                     });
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
  bool proves_uplinks = false;
  for (const v1::Stage& stage : profile.stages()) {
    const bool runs = stage.extent() != v1::Stage::EXTENT_CARRIED &&
                      WhyNotApplicable(fabric, scope, stage) == nullptr;
    const Pattern& pattern = PatternOf(stage);
    estimates.push_back(!runs ? StageEstimate()
                        : pattern.subject == Subject::kPairs
                            ? EstimateMatrix(fabric, scope, stage, proves_uplinks)
                            : pattern.estimate(fabric, scope, stage));
    proves_uplinks |= pattern.subject == Subject::kUplinks && !fabric.uplinks().empty();
  }
  return estimates;
}

int64_t CountPairs(const Fabric& fabric, const Scope& scope, const v1::Profile& profile) {
  // The largest matrix is counted by its rounds. Only the pairs beyond it are listed.
  std::vector<Schedule> schedules;
  Schedule largest;
  int64_t its_pairs = 0;
  for (const v1::Stage& stage : profile.stages()) {
    Schedule& schedule = schedules.emplace_back(ScheduleStage(fabric, scope, stage));
    int64_t pairs = 0;
    for (int round = 0; schedule.round_of && round < schedule.rounds; ++round)
      pairs += schedule.SizeOf(round);
    if (pairs <= its_pairs) continue;
    its_pairs = pairs;
    std::swap(largest, schedule);
  }
  PairSet others;
  for (const Schedule& schedule : schedules) {
    for (int round = 0; round < schedule.rounds; ++round) {
      for (const PortPair& pair : schedule.pairs(round)) {
        const int place = its_pairs > 0 ? largest.round_of(pair) : kNone;
        if (place == kNone || place >= largest.rounds) others.Insert(pair.first, pair.second);
      }
    }
  }
  return its_pairs + others.size();
}

}  // namespace railcheck
