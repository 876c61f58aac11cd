#ifndef RAILCHECK_CONTROLLER_SERVER_METRICS_METRIC_NAMES_H_
#define RAILCHECK_CONTROLLER_SERVER_METRICS_METRIC_NAMES_H_

#include <vector>

#include "absl/strings/string_view.h"

namespace railcheck {

struct MetricGroup {
  struct Metric {
    const char* name;    // Without the project's prefix.
    const char* labels;  // Besides those of its group, with spaces between them.
    const char* help;
  };

  const char* title;
  std::vector<Metric> metrics;
};

// Every metric. docs/reference/metrics.md is made of them.
const std::vector<MetricGroup>& MetricGroups();

// Empty if there is no such metric.
const char* HelpOfMetric(absl::string_view name);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVER_METRICS_METRIC_NAMES_H_
