#ifndef RAILCHECK_CONTROLLER_RESULTS_PAIR_COVERAGE_H_
#define RAILCHECK_CONTROLLER_RESULTS_PAIR_COVERAGE_H_

#include <array>
#include <map>

#include "controller/model/measurement.h"
#include "controller/model/pair_set.h"
#include "controller/model/schedule.h"
#include "controller/results/arrears.h"

namespace railcheck {

// Counts distinct ordered pairs. A pair is measured when every probe that any stage planned for it
// has a result, good or bad.
class PairCoverage {
 public:
  void Plan(const Schedule& schedule);
  void Plan(const Connection& pair) { planned_.Insert(pair.src, pair.dst); }

  // For a pair of a screening round: `gap` is why a probe of it has no result, or OK.
  void Screened(const Connection& pair, v1::Outcome gap);
  void MadeUp(const Connection& pair) { missed_in_stage_.Erase(pair.src, pair.dst); }

  // What is in arrears is not measured.
  Arrears& arrears() { return arrears_; }
  const Arrears& arrears() const { return arrears_; }

  void SlowAndShared(const Connection& pair, v1::Probe probe) {
    unjudged_[IsRead(probe)].Insert(pair.src, pair.dst);
  }
  void RateJudged(const Connection& pair, v1::Probe probe) {
    unjudged_[IsRead(probe)].Erase(pair.src, pair.dst);
  }

  void EndStage();

  // For a stage that will not be finished: its pairs from round `first` on are not measured.
  void Abandon(const Schedule& schedule, int first);

  int64_t planned() const { return planned_.size(); }
  int64_t measured() const;
  int64_t rate_not_judged() const {
    return unjudged_[0].size() + unjudged_[1].CountNotIn(unjudged_[0]);
  }
  const std::map<v1::Outcome, int64_t>& gaps() const { return gaps_; }

 private:
  PairSet planned_;
  PairSet screened_;
  PairSet missed_;
  PairSet missed_in_stage_;  // A retest may still make these up.
  Arrears arrears_;
  std::array<PairSet, 2> unjudged_;
  std::map<v1::Outcome, int64_t> gaps_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_PAIR_COVERAGE_H_
