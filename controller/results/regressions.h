#ifndef RAILCHECK_CONTROLLER_RESULTS_REGRESSIONS_H_
#define RAILCHECK_CONTROLLER_RESULTS_REGRESSIONS_H_

#include <vector>

#include "controller/results/results.h"
#include "controller/results/stored_run.h"

namespace railcheck {

// Warns of each port that is worse than in the baseline and still within its limits, unless it is
// `disturbed`. `report` is what `results` come to without this.
void AddRegressions(const Fabric& fabric, const std::vector<StoredRun>& baseline,
                    const v1::Profile& profile, const v1::Report& report, const Cables& disturbed,
                    Results& results);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_REGRESSIONS_H_
