#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_DIAGNOSIS_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_DIAGNOSIS_H_

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "controller/diagnosis/isolation_planner.h"
#include "controller/diagnosis/pair_retest_queue.h"
#include "controller/diagnosis/uplink_ledger.h"
#include "controller/model/step.h"

namespace railcheck {

// Turns bad measurements into faults, by retests of its own design. After each stage it first
// tests every link that is in doubt, and then repeats the pairs that nothing explains.
class Diagnosis {
 public:
  // `usable` says whether a port can take part in a retest. All arguments must outlive this.
  Diagnosis(const Fabric& fabric, const Scope& scope, PathCache& paths, Faults& faults,
            std::function<bool(PortId)> usable, PairRetestQueue::Listener on_end, uint64_t seed);

  // `stage` must outlive the next call.
  void BeginStage(const v1::Stage& stage);

  // Takes the measured flows of a screening round, by rising turn.
  void Screen(const std::vector<Observation>& observations);
  PairRetestQueue& retests() { return retests_; }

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
  void SettleIfUnderloaded(const IsolationTest& test);
  Step RoundOf(std::vector<IsolationTest> tests);
  void EndStage();

  const Fabric& fabric_;
  const Scope& scope_;
  PathCache& paths_;
  Faults& faults_;
  std::function<bool(PortId)> usable_;
  Evidence evidence_;
  FaultIsolator isolator_;
  IsolationPlanner planner_;
  PairRetestQueue retests_;

  const v1::Stage* stage_ = nullptr;
  std::optional<UplinkLedger> ledger_;
  std::vector<IsolationTest> running_;
  int rounds_in_stage_ = 0;

  std::optional<UplinkCoverage> uplink_coverage_;  // Of the stages that have ended.
  std::set<PortId> undecided_earlier_;
  std::map<PortId, double> underloaded_ports_;
  int64_t unexamined_pairs_ = 0;
  bool ran_out_of_rounds_ = false;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_DIAGNOSIS_H_
