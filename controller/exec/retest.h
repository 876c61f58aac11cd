#ifndef RAILCHECK_CONTROLLER_EXEC_RETEST_H_
#define RAILCHECK_CONTROLLER_EXEC_RETEST_H_

#include <string>

#include "absl/status/statusor.h"
#include "controller/results/combination.h"
#include "controller/store/store.h"
#include "controller/topology/scope.h"
#include "railcheck/v1/operator.pb.h"

namespace railcheck {

// The request that a retest amounts to: that of the run before, with its id in `retest_of`. Fails
// if that run cannot be carried on.
absl::StatusOr<v1::RunRequest> ResolveRetest(Store& store, const Fabric& fabric,
                                             const v1::RunRequest& request);

// Narrows `scope` and the record's profile to what failed, changed or was not measured. The record
// holds the fabric and the new surveys. `soak_us` is 0 for the default.
absl::StatusOr<PriorRun> PlanRetest(Store& store, const std::string& earlier, uint64_t soak_us,
                                    v1::RunRecord& record, Scope& scope);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_RETEST_H_
