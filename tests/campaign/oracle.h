#ifndef RAILCHECK_TESTS_CAMPAIGN_ORACLE_H_
#define RAILCHECK_TESTS_CAMPAIGN_ORACLE_H_

#include <set>
#include <vector>

#include "controller/topology/fabric.h"
#include "sim/fault.h"

namespace railcheck {

// What any probe could tell, worked out from the cabling and the faults alone. It shares no code
// with the judge.
class Oracle {
 public:
  Oracle(const Fabric& fabric, const std::vector<sim::Fault>& faults)
      : fabric_(fabric), faults_(faults) {}

  // Whether every path over the fault also crosses one that looks the same or worse.
  bool IsHidden(const sim::Fault& fault) const;
  // Whether a probe over `other` could pass, and so clear it.
  bool CanBeCleared(const Part& other) const;

 private:
  using Cables = std::set<Part>;

  Cables CablesOf(const Part& part) const;
  bool HasPath(const Part& cable, const Cables& avoided) const;
  bool Connects(SwitchId at, SwitchId leaf, LinkId through, const Cables& avoided) const;
  bool HasEnds(SwitchId from, SwitchId to, const Cables& avoided) const;

  const Fabric& fabric_;
  const std::vector<sim::Fault>& faults_;
};

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_CAMPAIGN_ORACLE_H_
