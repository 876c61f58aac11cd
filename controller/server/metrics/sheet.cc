#include "controller/server/metrics/sheet.h"

#include <prometheus/text_serializer.h>

#include <algorithm>

#include "controller/server/metrics/metric_names.h"

namespace railcheck {

Labels With(Labels labels, const Labels& more) {
  labels.insert(labels.end(), more.begin(), more.end());
  return labels;
}

void MetricSheet::Set(const std::string& name, const Labels& labels, double value) {
  prometheus::MetricFamily& family = families_[name];
  if (family.name.empty())
    family = {
        "railcheck_" + name, HelpOfMetric(name),
        name.ends_with("_total") ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge};
  prometheus::ClientMetric& series = family.metric.emplace_back();
  series.label.reserve(labels.size());
  for (const auto& [key, text] : labels) series.label.push_back({key, text});
  std::sort(series.label.begin(), series.label.end());
  series.gauge.value = series.counter.value = value;
}

std::string MetricSheet::TakeText() {
  std::vector<prometheus::MetricFamily> families;
  families.reserve(families_.size());
  for (auto& [name, family] : std::exchange(families_, {})) families.push_back(std::move(family));
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace railcheck
