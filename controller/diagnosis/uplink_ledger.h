#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_UPLINK_LEDGER_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_UPLINK_LEDGER_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "controller/diagnosis/evidence.h"
#include "controller/diagnosis/faults.h"
#include "controller/topology/scope.h"

namespace railcheck {

struct UplinkCoverage {
  int planned = 0;
  std::set<UplinkId> grouped;                 // Tested only together with their leaf's others.
  std::map<UplinkId, std::string> uncovered;  // With the reason.

  int measured() const { return planned - std::ssize(uncovered); }
};

// Keeps account of what an `uplinks` stage owes: every link, at its rate, in each direction.
class UplinkLedger {
 public:
  // Asks that of every uplink between the scope's ports.
  UplinkLedger(const Fabric& fabric, const Scope& scope, ProbeSet probes, Evidence& evidence);

  // For a link that no flow can be pinned to: asks its leaf's group of uplinks in its place.
  void TestAsGroup(LinkId link);

  // Records why a link was not tested, or not in full.
  void Explain(LinkId link, std::string reason) { reasons_[link] = std::move(reason); }
  void MarkUnderloaded(LinkId link) { underloaded_.insert(link); }

  UplinkCoverage Coverage(const Faults& faults) const;

 private:
  void Ask(LinkId link, double load_bps);
  std::string Shortfall(LinkId link, const Faults& faults) const;

  const Fabric& fabric_;
  const Scope& scope_;
  ProbeSet probes_;
  Evidence& evidence_;
  std::vector<UplinkId> planned_;
  std::set<LinkId> grouped_;
  std::set<LinkId> groups_;
  std::set<LinkId> underloaded_;
  std::map<LinkId, std::string> reasons_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_UPLINK_LEDGER_H_
