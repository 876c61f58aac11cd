#ifndef RAILCHECK_CONTROLLER_STORE_RUN_CHAIN_H_
#define RAILCHECK_CONTROLLER_STORE_RUN_CHAIN_H_

#include <string>
#include <vector>

#include "controller/results/comparison.h"
#include "controller/store/store.h"

namespace railcheck {

absl::StatusOr<StoredRun> LoadRun(Store& store, const std::string& name);

// The runs that a report combines, the oldest first. The named run is the last.
absl::StatusOr<std::vector<StoredRun>> LoadChain(Store& store, const std::string& name);

// Gives the profile the waivers of the baseline, if there is one.
absl::Status AdoptBaselineWaivers(Store& store, v1::Profile& profile);

absl::StatusOr<v1::RunDiff> CompareRuns(Store& store, const std::string& before,
                                        const std::string& after);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STORE_RUN_CHAIN_H_
