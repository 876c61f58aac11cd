#ifndef RAILCHECK_CONTROLLER_STORE_WAIVERS_IN_FORCE_H_
#define RAILCHECK_CONTROLLER_STORE_WAIVERS_IN_FORCE_H_

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "controller/results/waivers.h"
#include "controller/store/store.h"
#include "controller/topology/scope.h"
#include "railcheck/v1/operator.pb.h"
#include "railcheck/v1/upkeep.pb.h"

// The waivers in force are those of the last waivers file that a run was given. Until there has
// been one, they are those that an earlier release left in the baseline and the open findings.
namespace railcheck {

// For a new run. `waivers` are its request's: a file's if `from_file`, and otherwise any that a
// retest takes over. A file withdraws those that it lacks, of the parts that the run tests.
absl::Status AgreeWaivers(Store& store, const Fabric& fabric, const Scope& scope,
                          const v1::RunRequest& request, bool from_file, Waivers waivers,
                          absl::Time now);

// With `expired` as of `now`.
absl::StatusOr<Waivers> LoadWaiversInForce(Store& store, const Fabric& fabric, absl::Time now);

// For a run that has ended: the waivers that it was given keep the figures that it found.
absl::Status KeepFiguresOfRun(Store& store, const Fabric& fabric, const v1::Report& report,
                              absl::Time now);

// Decides anew which open findings are waived.
absl::Status WaiveOpenFindings(Store& store, const Fabric& fabric, absl::Time now,
                               v1::OpenFindings& open);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STORE_WAIVERS_IN_FORCE_H_
