#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_BOND_MEMBERS_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_BOND_MEMBERS_H_

#include <array>
#include <map>
#include <string>
#include <vector>

#include "controller/diagnosis/faults.h"
#include "controller/model/measurement.h"
#include "controller/topology/fabric.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck {

// Probes convict a bond as a whole. Its members' states and byte counts say which cable it is.
class BondMembers {
 public:
  explicit BondMembers(const Fabric& fabric) : fabric_(fabric) {}

  void NoteSurvey(HostId host, const v1::Surveyed& survey);
  void Fold(const RoundResult& result, double probe_seconds);

  // Narrows the fault of one bond to the members that lag, if another member does not.
  void Narrow(Fault& fault) const;

 private:
  struct Member {
    v1::PortFacts::Member facts;
    std::array<double, 2> best_bps{};  // In any retest: sending, and receiving.
  };

  // Why the member is at fault, or "".
  std::string Problem(PortId port, const Member& member, const Fault& fault) const;

  const Fabric& fabric_;
  std::map<PortId, std::vector<Member>> bonds_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_BOND_MEMBERS_H_
