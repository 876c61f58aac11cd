#ifndef RAILCHECK_CONTROLLER_OPS_OPTICS_RANKING_H_
#define RAILCHECK_CONTROLLER_OPS_OPTICS_RANKING_H_

#include "absl/status/statusor.h"
#include "controller/monitor/watch_view.h"
#include "controller/store/store.h"
#include "controller/topology/fabric.h"
#include "railcheck/v1/optics.pb.h"

namespace railcheck {

// Each module as the watch or a run last read it, the nearest to failing first. `watch` may be
// null. A fabric without hosts stands for that of the newest run. Thread-safe.
absl::StatusOr<v1::OpticsList> RankOptics(const Fabric& fabric, Store& store,
                                          const WatchView* watch);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_OPS_OPTICS_RANKING_H_
