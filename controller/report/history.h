#ifndef RAILCHECK_CONTROLLER_REPORT_HISTORY_H_
#define RAILCHECK_CONTROLLER_REPORT_HISTORY_H_

#include <string>

#include "absl/status/statusor.h"
#include "controller/store/store.h"
#include "railcheck/v1/details.pb.h"

namespace railcheck {

inline constexpr int kRunsInHistory = 50;  // Unless a caller asks for more.

// One part in each of the newest `limit` runs, and as many epilog checks, that tested it.
// "gpu017/3" is short for "port:gpu017/3". It may also be either end of a cable, as "leaf005/swp3"
// or "gpu017/mlx5_3", or a module's serial, which is followed from port to port.
absl::StatusOr<v1::PartHistory> HistoryOf(Store& store, const std::string& part, int limit);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_HISTORY_H_
