#ifndef RAILCHECK_CONTROLLER_OPS_EXPLANATION_H_
#define RAILCHECK_CONTROLLER_OPS_EXPLANATION_H_

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "controller/ops/counter_history.h"
#include "controller/ops/fabric_health.h"
#include "railcheck/v1/explanation.pb.h"

namespace railcheck {

// Whether the network slows some hosts down. `view` is null if the watch is off.
absl::StatusOr<v1::Explanation> ExplainHosts(const Fabric& fabric, const FabricHealth& health,
                                             const WatchView* view, const CounterPeriods& history,
                                             const v1::ExplainRequest& request, absl::Time now);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_OPS_EXPLANATION_H_
