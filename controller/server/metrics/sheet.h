#ifndef RAILCHECK_CONTROLLER_SERVER_METRICS_SHEET_H_
#define RAILCHECK_CONTROLLER_SERVER_METRICS_SHEET_H_

#include <prometheus/metric_family.h>

#include <map>
#include <string>
#include <utility>
#include <vector>

namespace railcheck {

using Labels = std::vector<std::pair<const char*, std::string>>;

Labels With(Labels labels, const Labels& more);

// Some of a page's series. Every name is one of metric_names.cc, and gets the project's prefix, and
// one that ends in "_total" is a counter. The caller sets each series once.
class MetricSheet {
 public:
  void Set(const std::string& name, const Labels& labels, double value);
  std::string TakeText();

 private:
  std::map<std::string, prometheus::MetricFamily> families_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVER_METRICS_SHEET_H_
