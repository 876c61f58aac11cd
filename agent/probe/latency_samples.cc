#include "agent/probe/latency_samples.h"

#include <algorithm>
#include <cmath>

namespace railcheck::agent {

std::optional<v1::Latency> LatencySamples::Summarise(double nanos_per_tick) const {
  // On a path so slow that the duration allows only a few exchanges, half of them are kept.
  const size_t warm_up = full() ? kWarmUp : std::min(kWarmUp, count_ / 2);
  std::vector<Ticks> times;
  for (size_t i = warm_up + 1; i < count_; ++i) times.push_back(marks_[i] - marks_[i - 1]);
  if (times.empty()) return std::nullopt;
  std::sort(times.begin(), times.end());

  // The ranks leave out the two largest samples, and the maximum is the second largest.
  const size_t ranked = times.size() > 2 ? times.size() - 2 : 1;
  const size_t top = std::max<size_t>(times.size(), 2) - 2;
  const auto nanos = [&](double ticks) { return std::llround(ticks * nanos_per_tick); };
  const auto percentile = [&](size_t thousandths) {
    return nanos(times[std::min(top, (ranked * thousandths + 999) / 1000)]);
  };
  v1::Latency latency;
  latency.set_samples(times.size());
  latency.set_min_ns(nanos(times.front()));
  latency.set_p50_ns(nanos((times[(ranked - 1) / 2] + times[ranked / 2]) / 2.0));
  latency.set_p99_ns(percentile(990));
  latency.set_p999_ns(percentile(999));
  latency.set_max_ns(nanos(times[top]));
  return latency;
}

}  // namespace railcheck::agent
