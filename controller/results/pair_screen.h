#ifndef RAILCHECK_CONTROLLER_RESULTS_PAIR_SCREEN_H_
#define RAILCHECK_CONTROLLER_RESULTS_PAIR_SCREEN_H_

#include <functional>
#include <vector>

#include "controller/diagnosis/faults.h"
#include "controller/diagnosis/pair_retest_queue.h"
#include "controller/results/pair_coverage.h"
#include "controller/stages/matrix_round.h"
#include "controller/stages/pattern.h"

namespace railcheck {

// Sorts the pairs of screening rounds: measured, to be repeated in another round, or to be retested
// alone.
class PairScreen {
 public:
  // The references must outlive this.
  PairScreen(const Fabric& fabric, const PathCache& paths, const Faults& faults,
             PairCoverage& coverage, PairRetestQueue& retests)
      : fabric_(fabric), paths_(paths), faults_(faults), coverage_(coverage), retests_(retests) {}

  void BeginStage(const Pattern& pattern, MatrixStyle style);
  const MatrixStyle& style() const { return style_; }
  // A workload's checks of pairs are like retests, which coverage leaves out.
  bool CountsPairs() const {
    return pattern_->subject != Subject::kWhole || pattern_->checks_count;
  }

  void Fold(const RoundResult& result, const std::vector<Observation>& observations);
  // Of a matrix's load for rare loss. Returns whether a flow broke, and will be retested.
  bool FoldLoad(const RoundResult& result, const std::vector<Observation>& observations);

  // In rounds. Repeats that a fault has since explained, or a retest has judged, are dropped.
  std::vector<PairCoverage::MakeUps> TakeMakeUps(int stage, Subject subject,
                                                 const std::function<bool(PortId)>& ready);

 private:
  // What the probes of one connection came to.
  struct Outcome {
    const Observation* worst = nullptr;
    ProbeSet to_repeat;
    ProbeSet without_result;
    v1::Outcome gap = v1::OUTCOME_OK;
    double offered_bps = 0;
    bool any_passed = false;
  };

  bool is_matrix() const { return pattern_->subject == Subject::kPairs; }
  bool IsSpreadByMatrix(const Connection& connection) const;
  void NoteGrades(const Round& round, const std::vector<Observation>& observations,
                  std::vector<Outcome>& outcomes);
  static void NoteGaps(const RoundResult& result, std::vector<Outcome>& outcomes);
  void NoteCrowding(const std::vector<Observation>& observations);
  bool MayBeTheScreens(const Round& round, const Connection& connection, const Outcome& outcome);
  void Retest(const Connection& connection, const Outcome& outcome);

  const Fabric& fabric_;
  const PathCache& paths_;
  const Faults& faults_;
  PairCoverage& coverage_;
  PairRetestQueue& retests_;
  const Pattern* pattern_ = nullptr;
  MatrixStyle style_;
  size_t careful_repeats_ = 0;  // In this pass.
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_PAIR_SCREEN_H_
