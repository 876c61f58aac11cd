#ifndef RAILCHECK_CONTROLLER_RESULTS_PAIR_COVERAGE_H_
#define RAILCHECK_CONTROLLER_RESULTS_PAIR_COVERAGE_H_

#include <array>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "controller/model/measurement.h"
#include "controller/model/pair_set.h"
#include "controller/model/schedule.h"
#include "railcheck/v1/report.pb.h"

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

  // Probes to run again after the stage.
  struct MakeUp {
    PortPair pair;
    ProbeSet probes;
    bool lacks_result = true;
    // The pair counts as missed until then. One that was only slow counts as not judged.
    bool is_owed = true;
  };
  using MakeUps = std::vector<MakeUp>;  // Of one round, so that they can run together.
  void Postpone(int stage, MakeUps batch);
  // Takes those of the stage whose ports are both `ready`.
  std::vector<MakeUps> TakeMakeUps(int stage, const std::function<bool(PortId)>& ready);
  void Settle(int stage, const Connection& pair);

  void RateNotJudged(const Connection& pair, v1::Probe probe) {
    unjudged_[IsRead(probe)].Insert(pair.src, pair.dst);
  }
  void RateJudged(const Connection& pair, v1::Probe probe) {
    unjudged_[IsRead(probe)].Erase(pair.src, pair.dst);
  }

  bool IsRateJudged(const Connection& pair, v1::Probe probe) const {
    return !unjudged_[IsRead(probe)].Contains(pair.src, pair.dst);
  }
  void EndStage();

  // For a stage that will not be finished: its pairs from round `first` on are not measured.
  void Abandon(const Schedule& schedule, int first);

  // Sets the counts, and adds the gap if there is one.
  void Describe(v1::Report& report) const;

 private:
  PairSet planned_;
  PairSet screened_;
  PairSet missed_;
  PairSet missed_in_stage_;                        // A retest may still make these up.
  std::map<int, std::vector<MakeUps>> postponed_;  // By stage, as the next is.
  std::map<int, PairSet> owed_;
  std::array<PairSet, 2> unjudged_;
  std::set<v1::Outcome> gaps_;
};

// Which pairs of a profile's matrices the stored rounds of earlier runs have shown to work.
class ProvedPairs {
 public:
  // `profile` must outlive this.
  explicit ProvedPairs(const v1::Profile& profile)
      : profile_(profile), stages_(profile.stages_size()) {}

  // The oldest first: a pair's last result stands. `today` gives each of the round's ports its id
  // now, or kNone.
  void Fold(const RoundResult& result, const std::vector<PortId>& today);
  // A pair that worked badly is excused if one of its ends failed, since that port is tested by
  // itself. If both did, the fault may be the pair's own.
  bool IsProved(int stage, const PortPair& pair, int failed_ends) const;

 private:
  struct Outcomes {  // Sets of probes, as bits.
    uint8_t worked = 0;
    uint8_t clean = 0;  // Without loss or delay.
  };

  const v1::Profile& profile_;
  std::vector<absl::flat_hash_map<uint64_t, Outcomes>> stages_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_PAIR_COVERAGE_H_
