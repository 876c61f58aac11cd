#ifndef RAILCHECK_CONTROLLER_CHECKS_CAUSES_H_
#define RAILCHECK_CONTROLLER_CHECKS_CAUSES_H_

#include <optional>
#include <set>
#include <vector>

#include "controller/checks/check.h"
#include "controller/model/finding.h"

namespace railcheck {

struct CheckResult {
  const Check* check = nullptr;
  std::vector<Observation> defects;
};

// One fault, one finding. A defect that explains a finding on its port joins that finding. The
// others are added, and those with the same words share one.
void AddDefects(const Fabric& fabric, const std::vector<CheckResult>& results,
                std::vector<Finding>& findings);

// What is left of a finding that several ports share, without the `ports`. Nothing if it does not
// hold for each of them alone.
std::optional<Finding> WithoutPorts(const Fabric& fabric, Finding finding,
                                    const std::set<PortId>& ports);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CHECKS_CAUSES_H_
