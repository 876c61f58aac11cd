#include "controller/stages/figures.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "controller/topology/part_names.h"

namespace railcheck {

double JainIndex(const std::vector<double>& values) {
  double sum = 0;
  double squares = 0;
  for (const double value : values) {
    sum += value;
    squares += value * value;
  }
  return squares > 0 ? sum * sum / (values.size() * squares) : 0;
}

double Median(std::vector<double> values) {
  if (values.empty()) return 0;
  std::nth_element(values.begin(), values.begin() + values.size() / 2, values.end());
  return values[values.size() / 2];
}

double UpperBound95(double seen) {
  if (seen == 0) return -std::log(0.05);
  // The Wilson-Hilferty form of the chi-squared quantile, good to 0.3% from one event up.
  constexpr double kNormal95 = 1.6449;
  const double n = seen + 1;
  return n * std::pow(1 - 1 / (9 * n) + kNormal95 / (3 * std::sqrt(n)), 3);
}

void KeepLeast(Figures& figures, const std::string& name, double value) {
  if (!figures.contains(name) || value < figures[name]) figures[name] = value;
}

void KeepMost(Figures& figures, const std::string& name, double value) {
  if (!figures.contains(name) || value > figures[name]) figures[name] = value;
}

// Rounded down, so that a share under its limit never reads as the limit.
std::string Percent(double share) { return absl::StrCat(std::floor(100 * share + 1e-9), "%"); }

std::string ExactPercent(double share) { return absl::StrCat(100 * share, "%"); }

std::string Arrow(const Fabric& fabric, const Connection& connection) {
  return absl::StrCat(PortName(fabric, connection.src), " -> ", PortName(fabric, connection.dst));
}

std::string TimeOfDay(int64_t unix_ms) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E1SZ", absl::FromUnixMillis(unix_ms),
                          absl::UTCTimeZone());
}

}  // namespace railcheck
