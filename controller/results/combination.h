#ifndef RAILCHECK_CONTROLLER_RESULTS_COMBINATION_H_
#define RAILCHECK_CONTROLLER_RESULTS_COMBINATION_H_

#include <map>
#include <string>
#include <vector>

#include "controller/checks/audit.h"
#include "controller/results/results.h"

namespace railcheck {

// What a retest starts from.
struct PriorRun {
  v1::Report report;                              // Itself combined, if it is a retest's.
  std::vector<v1::HardwareChange> changes;        // Since then.
  int64_t pairs = 0;                              // That the whole profile has now.
  std::map<std::string, v1::FabricSpec> fabrics;  // Of each run that it combines.
};

// Fills in what a retest's own results leave out. An earlier fault stays until the retest's
// coverage ends it.
void CombineWith(const PriorRun& prior, const Fabric& fabric, const Scope& scope,
                 const v1::Profile& profile, const Audit& audit, Results& results);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_COMBINATION_H_
