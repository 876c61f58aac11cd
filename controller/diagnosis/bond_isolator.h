#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_BOND_ISOLATOR_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_BOND_ISOLATOR_H_

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "controller/diagnosis/faults.h"
#include "controller/model/measurement.h"

namespace railcheck {

// Proves each member of a bond by itself. A flow of one queue pair keeps to one member at each end,
// and the members' byte counts say which. New labels are drawn until every member has passed each
// way, or one has failed where another of its bond has passed.
class BondIsolator {
 public:
  // The references must outlive this.
  BondIsolator(const Fabric& fabric, Faults& faults, uint64_t seed)
      : fabric_(fabric), faults_(faults), seed_(seed) {}

  void NoteSurvey(HostId host, const v1::Surveyed& survey);
  // Asks that the port's members be proved, if it is a bond.
  void Ask(PortId port);

  // Unset if nothing is left to try.
  std::optional<Round> Next(const std::function<bool(PortId)>& usable);
  // `judged` says whether latency counts.
  void Fold(const RoundResult& result, const std::vector<Observation>& observations,
            ProbeSet judged);

  // Whether it was asked for, and has a member that is neither proved nor hidden by its counters.
  bool IsUndecided(PortId port) const;
  // Those whose counters do not show which member a flow takes.
  std::vector<Part> BlindBonds() const;
  // Narrows the fault of a whole bond to the members whose own state shows it, if another's does
  // not.
  void Narrow(Fault& fault) const;

 private:
  // What one member must be seen to do.
  struct Duty {
    PortId port = kNone;
    int member = kNone;
    bool sends = false;
    bool promptly = false;  // Otherwise at its rate.

    friend auto operator<=>(const Duty&, const Duty&) = default;
  };
  struct Failure {
    Observation observation;
    std::vector<Duty> duties;  // It failed one of them.
  };
  struct Bond {
    bool asked = false;
    int draws = 0;
    int unseen_draws = 0;  // They passed, and the counters showed no one member.
    std::vector<Failure> failures;
  };

  std::vector<Duty> DutiesOf(PortId port, int member, bool sends, bool promptly) const;
  std::vector<Duty> Owed(PortId port) const;
  std::vector<Observation> FailuresOf(const Duty& duty) const;
  bool IsBlind(PortId port) const;
  bool WantsDraw(PortId port) const;
  void Convict(PortId port, bool is_last_draw);
  void FoldDraw(const std::vector<Observation>& draw, const std::map<LinkId, int>& members,
                ProbeSet judged);
  std::string ProblemOf(PortId port, const v1::PortFacts::Member& member, Symptom symptom) const;

  const Fabric& fabric_;
  Faults& faults_;
  const uint64_t seed_;
  int rounds_ = 0;
  std::map<PortId, std::vector<v1::PortFacts::Member>> members_;
  std::map<PortId, Bond> bonds_;
  std::set<Duty> done_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_BOND_ISOLATOR_H_
