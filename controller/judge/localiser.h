#ifndef RAILCHECK_CONTROLLER_JUDGE_LOCALISER_H_
#define RAILCHECK_CONTROLLER_JUDGE_LOCALISER_H_

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "controller/judge/complaints.h"
#include "controller/judge/link_trials.h"
#include "controller/judge/uplink_ledger.h"
#include "controller/plan/step.h"

namespace railcheck {

// Turns bad measurements into convictions, by retests of its own design. After each stage it first
// tests every link that is in doubt, and then repeats the pairs that nothing explains.
class Localiser {
 public:
  // `usable` says whether a port can take part in a retest. All arguments must outlive this.
  Localiser(const Fabric& fabric, const Scope& scope, PathBook& paths, Convictions& convictions,
            std::function<bool(PortId)> usable, Complaints::Listener on_end, uint64_t seed);

  // `stage` must outlive the next call.
  void BeginStage(const v1::Stage& stage);

  // Takes the measured flows of a screening round, by rising turn.
  void Screen(const std::vector<Observation>& observations);
  Complaints& complaints() { return complaints_; }

  // Call only when every round so far has been taken. A finished step ends the stage.
  Step Next();

  // Takes the measured flows of the round that Next gave last.
  void FoldRetest(const Round& round, const std::vector<Observation>& observations);

  bool HasPassed(LinkId link) const {
    return evidence_.EverCarried(link) && !evidence_.InDoubt(link);
  }

  // The ports that are neither cleared nor convicted.
  std::set<PortId> UndecidedPorts() const;
  // The ports that no partner could load fully, with the load that they did carry.
  const std::map<PortId, double>& underloaded_ports() const { return underloaded_ports_; }
  int64_t unexamined_pairs() const { return unexamined_pairs_; }
  bool ran_out_of_rounds() const { return ran_out_of_rounds_; }
  std::optional<UplinkCoverage> uplink_coverage() const;

 private:
  void CreditByTurn(const std::vector<Observation>& observations);
  bool SettleRouteless(const std::vector<LinkId>& links);
  void SettleIfUnderloaded(const Trial& trial);
  Step RoundOf(std::vector<Trial> trials);
  void EndStage();

  const Fabric& fabric_;
  const Scope& scope_;
  PathBook& paths_;
  Convictions& convictions_;
  std::function<bool(PortId)> usable_;
  Evidence evidence_;
  Casebook casebook_;
  LinkTrials link_trials_;
  Complaints complaints_;

  const v1::Stage* stage_ = nullptr;
  std::optional<UplinkLedger> ledger_;
  std::vector<Trial> running_;
  int rounds_in_stage_ = 0;

  std::optional<UplinkCoverage> uplink_coverage_;  // Of the stages that have ended.
  std::set<PortId> undecided_earlier_;
  std::map<PortId, double> underloaded_ports_;
  int64_t unexamined_pairs_ = 0;
  bool ran_out_of_rounds_ = false;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_JUDGE_LOCALISER_H_
