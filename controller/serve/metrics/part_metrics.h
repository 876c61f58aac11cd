#ifndef RAILCHECK_CONTROLLER_SERVE_METRICS_PART_METRICS_H_
#define RAILCHECK_CONTROLLER_SERVE_METRICS_PART_METRICS_H_

#include "controller/serve/metrics/sheet.h"
#include "controller/upkeep/standing.h"
#include "controller/watch/watch_view.h"

namespace railcheck {

// The results of ports, uplinks, leaves and rails; the open findings; and the hosts' health.
void AddStanding(const Fabric& fabric, const Standing& standing, MetricSheet& sheet);

void AddWatch(const Fabric& fabric, const WatchView& view, MetricSheet& sheet);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVE_METRICS_PART_METRICS_H_
