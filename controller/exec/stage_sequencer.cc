#include "controller/exec/stage_sequencer.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "common/names.h"
#include "controller/paths/round_builder.h"
#include "controller/stages/patterns.h"

namespace railcheck {

StageSequencer::StageSequencer(const Fabric& fabric, const Scope& scope, const v1::Profile& profile,
                               Judge& judge, PathCache& paths, uint64_t seed)
    : fabric_(fabric),
      scope_(scope),
      profile_(profile),
      judge_(judge),
      paths_(paths),
      seed_(seed),
      estimates_(EstimateStages(fabric, scope, profile)),
      make_up_passes_(profile.stages_size()) {}

void StageSequencer::NoteExperiment(const RoundResult& result) {
  if (disjoint_.empty()) disjoint_ = DisjointLabelsOf(fabric_, result);
}

Schedule StageSequencer::ScheduleOf(int stage) const {
  const GpuStage gpus = judge_.GpuStageOf(stage);
  return ScheduleStage(fabric_, scope_, profile_.stages(stage),
                       [&](PortId port) { return judge_.IsUsable(port) && !gpus.LeavesOut(port); });
}

void StageSequencer::BeginStage() {
  phase_ = Phase::kScreening;
  schedule_ = make_ups_.empty() ? ScheduleOf(stage_) : Schedule();
  next_round_ = rounds_done_ = 0;
  judge_.BeginStage(stage_, schedule_);
  uplinks_.reset();
  if (PatternOf(stage()).subject == Subject::kUplinks) {
    uplinks_.emplace(
        fabric_, scope_, paths_, stage(), [this](LinkId link) { return judge_.IsSound(link); },
        Mix(seed_, stage_));
  }
}

Round StageSequencer::RoundOf(const Pairs& pairs) const {
  const uint64_t seed = Mix(seed_, stage_);
  if (PatternOf(stage()).subject != Subject::kPairs)
    return ScreeningRound(fabric_, pairs, ProbesOf(stage()), stage().probe(), seed);
  MatrixStyle style = judge_.matrix_style();
  style.attempt = make_up_passes_[stage_];
  return MatrixRound(fabric_, stage(), pairs, style, seed, disjoint_);
}

// No probe that has a good result is run again.
Round StageSequencer::MakeUpRound(const PairCoverage::MakeUps& batch) const {
  Pairs pairs;
  for (const PairCoverage::MakeUp& entry : batch) pairs.push_back(entry.pair);
  Round round = RoundOf(pairs);
  std::erase_if(round.flows,
                [&](const Flow& flow) { return !batch[flow.connection].probes.Has(flow.probe); });
  AssignTurns(stage().probe().max_parallel_latency(), round);
  return round;
}

// Its rounds take the first stage's settings.
void StageSequencer::BeginReload() {
  stage_ = 0;
  phase_ = Phase::kReloading;
}

void StageSequencer::EndStage() {
  constexpr int kMostMakeUps = 8;  // Of one stage, for an agent that keeps failing.
  phase_ = Phase::kNotBegun;
  stages_done_ = std::max(stages_done_, stage_ + 1);
  make_ups_.clear();
  for (stage_ = 0; stage_ < stages_done_; ++stage_) {
    if (make_up_passes_[stage_] < kMostMakeUps) make_ups_ = judge_.TakeMakeUps(stage_);
    if (make_ups_.empty()) continue;
    ++make_up_passes_[stage_];
    return;
  }
}

Step StageSequencer::NextScreening() {
  if (next_round_ < std::ssize(make_ups_)) return {.round = MakeUpRound(make_ups_[next_round_++])};
  if (uplinks_) return uplinks_->Next();
  if (load_) return {.round = std::exchange(load_, std::nullopt)};
  while (next_round_ < schedule_.rounds) {
    const Pairs pairs = schedule_.pairs(next_round_++);
    if (pairs.empty()) continue;
    Round round = RoundOf(pairs);
    load_ = judge_.LoadAfter(round);
    return {.round = std::move(round)};
  }
  return {};
}

void StageSequencer::KeepKeysToSend(std::vector<FlowKey>& keys) {
  absl::flat_hash_set<FlowKey> seen;
  std::erase_if(keys, [&](const FlowKey& key) {
    return !seen.insert(key).second || paths_.LearnIfForced(key);
  });
}

Step StageSequencer::Next(bool idle) {
  asks_.push_back(idle);
  while (!done()) {
    if (!idle && (phase_ != Phase::kScreening || !held_traces_.empty())) break;
    if (!held_traces_.empty()) return {.traces = std::exchange(held_traces_, {})};
    if (phase_ == Phase::kNotBegun) BeginStage();

    Step step = phase_ == Phase::kScreening   ? NextScreening()
                : phase_ == Phase::kReloading ? judge_.NextReload()
                                              : judge_.NextRetest();
    if (step.round) {
      step.round->stage = stage_;
      return step;
    }
    if (step.traces.empty() && !step.finished()) return step;
    if (!step.finished()) {
      held_traces_ = std::move(step.traces);
      KeepKeysToSend(held_traces_);
    } else if (phase_ == Phase::kScreening) {
      phase_ = Phase::kRetesting;
    } else if (phase_ == Phase::kReloading) {
      phase_ = Phase::kNotBegun;
      stage_ = profile_.stages_size();
    } else {
      EndStage();
    }
  }
  return {};
}

void StageSequencer::DescribeProgress(v1::RunProgress& progress) const {
  double total = 0;
  double past = 0;
  for (int i = 0; i < profile_.stages_size(); ++i) {
    total += estimates_[i].seconds;
    if (i < stages_done_) past += estimates_[i].seconds;
  }
  if (phase_ == Phase::kReloading) {
    progress.set_activity("loading links with errors again");
  } else if (!make_ups_.empty()) {
    progress.set_activity(absl::StrCat(PatternName(stage().pattern()), ", repeating pairs"));
    progress.set_rounds_done(rounds_done_);
    progress.set_rounds(std::max<int>(make_ups_.size(), rounds_done_));
  } else if (!done() && phase_ != Phase::kNotBegun) {
    const bool retesting = phase_ == Phase::kRetesting && judge_.IsRetesting();
    const int rounds = std::max(estimates_[stage_].rounds, rounds_done_);
    progress.set_activity(
        absl::StrCat(PatternName(stage().pattern()), retesting ? ", retesting" : ""));
    progress.set_rounds_done(rounds_done_);
    progress.set_rounds(retesting ? rounds_done_ : rounds);
    if (const double share = judge_.WorkloadShareDone(); share > 0) {
      past += estimates_[stage_].seconds * share;
    } else if (rounds > 0)
      past += estimates_[stage_].seconds * (retesting ? 1.0 : 1.0 * rounds_done_ / rounds);
  }
  progress.set_share_done(total > 0 ? past / total : 0);
  progress.set_seconds_left(total - past);
}

void StageSequencer::Abandon() {
  for (int i = stages_done_; i < profile_.stages_size(); ++i) {
    if (i == stage_ && phase_ != Phase::kNotBegun) {
      judge_.Abandon(schedule_, next_round_);
    } else {
      judge_.Abandon(ScheduleOf(i), 0);
    }
  }
}

}  // namespace railcheck
