#ifndef RAILCHECK_CONTROLLER_CHECKS_CAUSES_H_
#define RAILCHECK_CONTROLLER_CHECKS_CAUSES_H_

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

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CHECKS_CAUSES_H_
