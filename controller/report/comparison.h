#ifndef RAILCHECK_CONTROLLER_REPORT_COMPARISON_H_
#define RAILCHECK_CONTROLLER_REPORT_COMPARISON_H_

#include <string>

#include "absl/status/statusor.h"
#include "controller/store/store.h"
#include "railcheck/v1/details.pb.h"

namespace railcheck {

// What changed from one run to another (docs/commands.md).
absl::StatusOr<v1::RunDiff> CompareRuns(Store& store, const std::string& before,
                                        const std::string& after);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_COMPARISON_H_
