#include "sim/latency.h"

#include <algorithm>

#include "controller/model/probe.h"

namespace railcheck::sim {

namespace {

// There and back.
Passage RoundTrip(const Network& network, const Phase& phase, const Attempt& attempt) {
  Passage trip;
  double arrives = 1;
  for (const Course& course : {attempt.CourseOut(network, 0), attempt.CourseBack(network, 0)}) {
    const Passage passage = Cross(network, phase, course, kSmallPacketBytes);
    arrives *= 1 - passage.loss;
    trip.seconds += passage.seconds;
    if (course.empty()) continue;
    const auto queue = phase.queue_seconds.find(course.back().wire);
    if (queue != phase.queue_seconds.end()) trip.seconds += queue->second;
  }
  trip.loss = 1 - arrives;
  return trip;
}

// A probe is short, so it runs as the path is when it begins, or else when an outage is over.
// Returns that passage, and sets how long the probe waits for it.
Passage FirstOpenTrip(const Turn& turn, const Attempt& attempt, double& wait) {
  Passage trip{.loss = 1};
  for (const Phase& phase : turn.phases) {
    if (phase.end <= attempt.margin_seconds) continue;
    const double late = std::max(0.0, phase.begin - attempt.margin_seconds);
    if (late >= turn.settings.patience_seconds()) break;
    trip = RoundTrip(turn.network, phase, attempt);
    if (trip.loss >= 1) continue;
    wait = late;
    break;
  }
  return trip;
}

}  // namespace

void MeasureLatency(Turn& turn, int index) {
  const Attempt& attempt = turn.attempts[index];
  const TurnSettings& settings = turn.settings;
  AttemptResult& result = turn.result.attempts[index];
  double wait = 0;
  const auto [loss, round_trip] = FirstOpenTrip(turn, attempt, wait);
  const double window = std::max(0.0, settings.seconds - 2 * attempt.margin_seconds - wait);
  const double timeout = settings.timeout_seconds();
  uint32_t samples = 0;
  bool timed_out = false;
  if (loss == 0) {
    samples = std::min<double>(settings.probe.latency_samples(), window / round_trip);
    result.seconds = samples * round_trip;
  }
  while (loss > 0 && samples < settings.probe.latency_samples() && result.seconds < window) {
    const bool lost = turn.chance.Happens(loss);
    result.seconds += lost ? timeout : round_trip;
    samples += lost ? 0 : 1;
    timed_out |= lost;
  }
  if (samples == 0) return Stall(settings, settings.grace_seconds, result);
  result.seconds += attempt.margin_seconds + wait;
  result.drained = result.seconds <= settings.seconds + settings.grace_seconds;
  result.seconds = std::min(result.seconds, settings.seconds + settings.grace_seconds);
  // A write's figure is half a round trip.
  const double scale = IsRead(attempt.probe) ? 1e9 : 0.5e9;
  const double median = Noisy(round_trip, 2, 20, turn.chance) * scale;
  v1::Latency& latency = *result.seen.mutable_latency() = LatencyAround(median, samples);
  const double late = timed_out ? timeout * scale : 0;
  if (loss > 0.01) latency.set_p99_ns(latency.p99_ns() + late);
  if (loss > 0.001) latency.set_p999_ns(latency.p999_ns() + late);
  latency.set_max_ns(latency.max_ns() + std::max(late, wait * scale));
}

v1::Latency LatencyAround(double median_ns, uint32_t samples) {
  v1::Latency latency;
  latency.set_samples(samples);
  latency.set_min_ns(0.96 * median_ns);
  latency.set_p50_ns(median_ns);
  latency.set_p99_ns(1.1 * median_ns);
  latency.set_p999_ns(1.4 * median_ns);
  latency.set_max_ns(2 * median_ns);
  return latency;
}

}  // namespace railcheck::sim
