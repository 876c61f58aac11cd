#ifndef RAILCHECK_CONTROLLER_STORE_RUN_CHAIN_H_
#define RAILCHECK_CONTROLLER_STORE_RUN_CHAIN_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "controller/results/comparison.h"
#include "controller/store/store.h"

namespace railcheck {

// The name of the stored v1::OpenFindings.
inline constexpr char kOpenFindingsState[] = "findings";

absl::StatusOr<StoredRun> LoadRun(Store& store, const std::string& name);

// The runs that a report combines, the oldest first. The named run is the last.
absl::StatusOr<std::vector<StoredRun>> LoadChain(Store& store, const std::string& name);

// Loads those of `runs` that have ended and still have their facts, the last first, until `visit`
// returns false. A busy cluster has thousands of epilog checks, so only the newest are among them.
absl::Status ForEachRunBackwards(Store& store, const std::vector<Store::ListedRun>& runs,
                                 absl::FunctionRef<bool(const StoredRun&)> visit);

// An empty `after` stands for each part's latest result, and the findings that are open now.
absl::StatusOr<v1::RunDiff> CompareRuns(Store& store, const std::string& before,
                                        const std::string& after);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STORE_RUN_CHAIN_H_
