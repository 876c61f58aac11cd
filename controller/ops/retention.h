#ifndef RAILCHECK_CONTROLLER_OPS_RETENTION_H_
#define RAILCHECK_CONTROLLER_OPS_RETENTION_H_

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "controller/store/store.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

// Prunes the oldest runs that are past the age, or while the store is above the size: each keeps
// its summary and findings. Baselines, acceptance runs, retests with the runs that they combine,
// the run "latest" and the newest run of the whole fabric stay whole. It stops after a few, and
// returns whether more are due.
absl::StatusOr<bool> PruneOldRuns(const v1::Upkeep::Retention& retention, absl::Time now,
                                  Store& store);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_OPS_RETENTION_H_
