#ifndef RAILCHECK_CONTROLLER_REPORT_REGRESSIONS_H_
#define RAILCHECK_CONTROLLER_REPORT_REGRESSIONS_H_

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "controller/store/store.h"
#include "railcheck/v1/report.pb.h"

namespace railcheck {

// Compares a run that has ended with the baseline, if there is one, and warns of each port that is
// worse and still within its limits, unless `disturbed` names it. SumUp must follow.
absl::Status AddRegressions(Store& store, const v1::Profile& profile,
                            const std::function<bool(const std::string& part)>& disturbed,
                            v1::Report& report);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_REGRESSIONS_H_
