#include "controller/results/pair_coverage.h"

namespace railcheck {

void PairCoverage::Plan(const Schedule& schedule) {
  for (int round = 0; round < schedule.rounds; ++round) {
    for (const auto& [src, dst] : schedule.pairs(round)) planned_.Insert(src, dst);
  }
}

void PairCoverage::Screened(const Connection& pair, v1::Outcome gap) {
  screened_.Insert(pair.src, pair.dst);
  if (gap == v1::OUTCOME_OK) return;
  missed_in_stage_.Insert(pair.src, pair.dst);
  ++gaps_[gap];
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

int64_t PairCoverage::measured() const {
  PairSet missing = arrears_.OwedPairs();
  missing.InsertAll(missed_);
  missing.InsertAll(missed_in_stage_);
  return screened_.CountNotIn(missing);
}

}  // namespace railcheck
