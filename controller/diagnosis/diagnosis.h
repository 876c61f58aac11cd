#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_DIAGNOSIS_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_DIAGNOSIS_H_

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "controller/diagnosis/bond_isolator.h"
#include "controller/diagnosis/fault_isolator.h"
#include "controller/diagnosis/isolation_planner.h"
#include "controller/diagnosis/late_groups.h"
#include "controller/diagnosis/late_spines.h"
#include "controller/diagnosis/pair_retest_queue.h"
#include "controller/diagnosis/second_faults.h"
#include "controller/model/pattern.h"
#include "controller/model/proof.h"
#include "controller/model/step.h"
#include "controller/topology/scope.h"

namespace railcheck {

// Turns bad observations into faults, by isolation tests of its own design. After each stage it
// tests every link that is in doubt, and then repeats the pairs that nothing explains.
//
// A stage begins by putting all that it must prove in doubt. So a part that its rounds missed is
// tested here, or else is left with a shortfall; it never passes for want of a bad result.
class Diagnosis {
 public:
  // `usable` says whether a port can take part in a retest. All arguments must outlive this.
  Diagnosis(const Fabric& fabric, const Scope& scope, PathCache& paths, Faults& faults,
            std::function<bool(PortId)> usable, PairRetestQueue::Listener on_end, uint64_t seed);

  // `stage` must outlive this.
  void BeginStage(int index, const v1::Stage& stage, Subject subject, ProbeSet probes,
                  const std::function<bool(PortId)>& left_out);
  // Takes a screening round's, by rising turn.
  void Screen(const std::vector<Observation>& observations);
  PairRetestQueue& retests() { return retests_; }
  BondIsolator& bonds() { return bonds_; }
  const BondIsolator& bonds() const { return bonds_; }

  // Call only when every round so far has been taken. After a finished step, more may be screened.
  Step Next();
  // Takes the round that Next gave last.
  void FoldRetest(const RoundResult& result, const std::vector<Observation>& observations);

  // Of a port or an uplink, from the isolation tests and screening rounds alone.
  Proof ProofOf(const Part& part) const;
  // Whether the group of an uplink passed all its tests, but had too few ports to be filled.
  bool LacksOnlyLoad(UplinkId uplink) const;
  bool TestsMostAsGroups() const { return grouped_.size() > fabric_.uplinks().size(); }
  bool AwaitsTiming() const { return !UntimedGroups().empty(); }
  int64_t unexamined_pairs() const { return unexamined_pairs_; }
  bool ran_out_of_rounds() const { return ran_out_of_rounds_; }

 private:
  // What passed under other settings or limits proves nothing under these.
  struct Settings {
    const v1::Stage* stage = nullptr;
    Evidence evidence;  // That of the current ones is in `evidence_`.
  };
  struct Demand {
    int stage = 0;
    size_t settings = 0;
    std::set<Part> parts;
  };

  const Evidence& EvidenceOf(size_t settings) const {
    return settings == current_ ? evidence_ : settings_[settings].evidence;
  }
  void Ask(LinkId link);
  void TestAsGroup(LinkId link);
  std::string ShortfallOf(LinkId link, const Evidence& evidence) const;
  void CreditByTurn(const std::vector<Observation>& observations);
  bool SettleRouteless(const std::vector<LinkId>& links);
  void SettleIfUnderloaded(const IsolationTest& test);
  enum class Purpose : uint8_t { kIsolation, kSecondFaults, kLateGroups, kLateSpines };
  Step RoundOf(std::vector<IsolationTest> tests, Purpose purpose = Purpose::kIsolation);
  std::set<LinkId> UntimedGroups() const;

  const Fabric& fabric_;
  const Scope& scope_;
  PathCache& paths_;
  Faults& faults_;
  std::function<bool(PortId)> usable_;
  Evidence evidence_;
  FaultIsolator isolator_;
  IsolationPlanner planner_;
  PairRetestQueue retests_;
  BondIsolator bonds_;
  SecondFaults second_faults_;
  LateGroups late_groups_;
  LateSpines late_spines_;

  const v1::Stage* stage_ = nullptr;
  Subject subject_ = Subject::kPorts;
  ProbeSet probes_;
  std::vector<Settings> settings_;
  size_t current_ = 0;
  std::vector<Demand> demands_;
  std::set<Part> demanded_;   // By any of them.
  std::set<LinkId> grouped_;  // No flow can be pinned to these, so their groups stand for them.
  std::set<LinkId> groups_;
  std::map<LinkId, std::string> reasons_;  // Why a link was not tested, or not in full.
  std::vector<IsolationTest> running_;     // Empty in a round of the bonds.
  Purpose purpose_ = Purpose::kIsolation;  // In that round.
  int rounds_in_stage_ = 0;
  int64_t unexamined_pairs_ = 0;
  bool ran_out_of_rounds_ = false;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_DIAGNOSIS_H_
