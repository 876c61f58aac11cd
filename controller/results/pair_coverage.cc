#include "controller/results/pair_coverage.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text.h"
#include "controller/stages/patterns.h"

namespace railcheck {

namespace {

const char* GapReason(v1::Outcome outcome) {
  switch (outcome) {
    case v1::OUTCOME_AGENT_ABSENT:
      return "no agent was connected";
    case v1::OUTCOME_AGENT_LOST:
      return "an agent went away";
    case v1::OUTCOME_NO_REPORT:
      return "an agent did not answer in time";
    case v1::OUTCOME_LEFT_OUT:
    case v1::OUTCOME_PORT_DOWN:
    case v1::OUTCOME_NO_DEVICE:
      return "a port was dead or unusable";
    case v1::OUTCOME_SKIPPED:
      return "an earlier probe did not drain in time";
    case v1::OUTCOME_BUSY:
      return "a job began";
    case v1::OUTCOME_NOT_STEERED:
      return "no trace showed a way to put a queue pair on its planned path";
    case v1::OUTCOME_CANCELLED:
      return "the run was cut short";
    default:
      return "a host could not set the probes up";
  }
}

}  // namespace

void PairCoverage::Plan(const Schedule& schedule) {
  for (int round = 0; round < schedule.rounds; ++round) {
    for (const auto& [src, dst] : schedule.pairs(round)) planned_.Insert(src, dst);
  }
}

void PairCoverage::Screened(const Connection& pair, v1::Outcome gap) {
  screened_.Insert(pair.src, pair.dst);
  if (gap == v1::OUTCOME_OK) return;
  missed_in_stage_.Insert(pair.src, pair.dst);
  gaps_.insert(gap);
}

void PairCoverage::EndStage() { missed_.InsertAll(std::exchange(missed_in_stage_, {})); }

void PairCoverage::Abandon(const Schedule& schedule, int first) {
  for (int round = first; round < schedule.rounds; ++round) {
    for (const auto& [src, dst] : schedule.pairs(round)) {
      planned_.Insert(src, dst);
      missed_.Insert(src, dst);
    }
  }
}

void PairCoverage::Postpone(int stage, MakeUps batch) {
  if (batch.empty()) return;
  for (const MakeUp& entry : batch) {
    if (entry.is_owed) owed_[stage].Insert(entry.pair.first, entry.pair.second);
  }
  postponed_[stage].push_back(std::move(batch));
}

std::vector<PairCoverage::MakeUps> PairCoverage::TakeMakeUps(
    int stage, const std::function<bool(PortId)>& ready) {
  std::vector<MakeUps> taken;
  for (MakeUps& batch : postponed_[stage]) {
    const auto due = std::stable_partition(batch.begin(), batch.end(), [&](const MakeUp& entry) {
      return !ready(entry.pair.first) || !ready(entry.pair.second);
    });
    if (due != batch.end()) taken.emplace_back(due, batch.end());
    batch.erase(due, batch.end());
  }
  return taken;
}

void PairCoverage::Settle(int stage, const Connection& pair) {
  if (const auto owed = owed_.find(stage); owed != owed_.end())
    owed->second.Erase(pair.src, pair.dst);
}

void PairCoverage::Describe(v1::Report& report) const {
  std::set<std::string> reasons;
  for (const v1::Outcome outcome : gaps_) reasons.insert(GapReason(outcome));
  PairSet missing;
  for (const auto& [stage, owed] : owed_) missing.InsertAll(owed);
  if (missing.size() > 0) reasons.insert("an agent went away or fell silent");
  missing.InsertAll(missed_);
  missing.InsertAll(missed_in_stage_);

  v1::Coverage::Pairs& pairs = *report.mutable_coverage()->mutable_pairs();
  pairs.set_planned(planned_.size());
  pairs.set_measured(screened_.CountNotIn(missing));
  pairs.set_rate_not_judged(unjudged_[0].size() + unjudged_[1].CountNotIn(unjudged_[0]));
  if (pairs.measured() == pairs.planned()) return;
  report.add_gaps(absl::StrCat("not measured: ", Thousands(pairs.planned() - pairs.measured()),
                               " of ", Count(pairs.planned(), "pair"), reasons.empty() ? "" : "; ",
                               absl::StrJoin(reasons, ", or ")));
}

void ProvedPairs::Fold(const RoundResult& result, const std::vector<PortId>& today) {
  const Round& round = result.round;
  if (round.workload || round.stage >= profile_.stages_size() ||
      PatternOf(profile_.stages(round.stage)).subject != Subject::kPairs)
    return;
  for (size_t i = 0; i < round.flows.size(); ++i) {
    const Connection& pair = round.ConnectionOf(round.flows[i]);
    const v1::Outcome outcome = result.measurements[i].outcome;
    if (today[pair.src] == kNone || today[pair.dst] == kNone || !WasMeasured(outcome)) continue;
    Outcomes& outcomes = stages_[round.stage][PairKey(today[pair.src], today[pair.dst])];
    const int bit = 1 << round.flows[i].probe;
    outcomes.worked = (outcomes.worked & ~bit) | (outcome == v1::OUTCOME_OK ? bit : 0);
    // A flow on one path may have collided. A spread one that stayed slow was charged to a fault.
    const Symptom tolerated = pair.spread ? Symptom::kNone : Symptom::kSlow;
    outcomes.clean = (outcomes.clean & ~bit) | (result.grades[i].symptom <= tolerated ? bit : 0);
  }
}

bool ProvedPairs::IsProved(int stage, const PortPair& pair, int failed_ends) const {
  const auto found = stages_[stage].find(PairKey(pair.first, pair.second));
  if (found == stages_[stage].end() || failed_ends == 2) return false;
  const int passed = failed_ends == 1 ? found->second.worked : found->second.clean;
  const ProbeSet probes = ProbesOf(profile_.stages(stage));
  return std::all_of(std::begin(kProbes), std::end(kProbes), [&](v1::Probe probe) {
    return !probes.Has(probe) || (passed & (1 << probe)) != 0;
  });
}

}  // namespace railcheck
