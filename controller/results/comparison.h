#ifndef RAILCHECK_CONTROLLER_RESULTS_COMPARISON_H_
#define RAILCHECK_CONTROLLER_RESULTS_COMPARISON_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/table.h"
#include "controller/results/stored_run.h"
#include "railcheck/v1/details.pb.h"

namespace railcheck {

// What changed from one run to another (docs/commands.md). Each comes last, after the runs that it
// combines.
v1::RunDiff DiffOf(const std::vector<StoredRun>& a, const std::vector<StoredRun>& b);

// Whether the two profiles' figures for a port can be compared.
bool ProbedAlike(const v1::Profile& a, const v1::Profile& b);

// The figures that got worse by more than the noise, the worst first.
std::vector<v1::RunDiff::Drift> DriftsBetween(const v1::Report& before, const v1::Report& after);

// The part, the figure, both values and the change.
TableRow DriftRow(const v1::RunDiff::Drift& drift);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_COMPARISON_H_
