#ifndef RAILCHECK_CONTROLLER_SERVER_METRICS_PART_METRICS_H_
#define RAILCHECK_CONTROLLER_SERVER_METRICS_PART_METRICS_H_

#include "controller/monitor/watch_view.h"
#include "controller/ops/fabric_health.h"
#include "controller/server/metrics/sheet.h"

namespace railcheck {

// The results of ports, uplinks, leaves and rails; the open findings; and the hosts' health.
void AddHealth(const Fabric& fabric, const FabricHealth& fabric_health, MetricSheet& sheet);

void AddWatch(const Fabric& fabric, const WatchView& view, MetricSheet& sheet);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVER_METRICS_PART_METRICS_H_
