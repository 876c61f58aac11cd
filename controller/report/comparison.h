#ifndef RAILCHECK_CONTROLLER_REPORT_COMPARISON_H_
#define RAILCHECK_CONTROLLER_REPORT_COMPARISON_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "controller/store/store.h"
#include "railcheck/v1/details.pb.h"

namespace railcheck {

// What changed from one run to another (docs/commands.md).
absl::StatusOr<v1::RunDiff> CompareRuns(Store& store, const std::string& before,
                                        const std::string& after);

// Whether the two profiles' figures for a port can be compared.
bool ProbedAlike(const v1::Profile& a, const v1::Profile& b);

// The figures that got worse by more than the noise, the worst first.
std::vector<v1::RunDiff::Drift> DriftsBetween(const v1::Report& before, const v1::Report& after);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_COMPARISON_H_
