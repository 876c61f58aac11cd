#ifndef RAILCHECK_AGENT_PROBE_LATENCY_SAMPLES_H_
#define RAILCHECK_AGENT_PROBE_LATENCY_SAMPLES_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "agent/probe/cycle_clock.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// Post-to-post times, summarised as perftest does.
class LatencySamples {
 public:
  // The first exchange waits for the peer to start, and the next few warm the caches.
  static constexpr size_t kWarmUp = 4;

  // The exchanges that it takes to get `samples`.
  static size_t Exchanges(size_t samples) { return samples + kWarmUp; }

  // Touches all its memory now, so that Mark takes no page fault.
  explicit LatencySamples(size_t samples) : marks_(Exchanges(samples) + 1) {}

  // Records when an exchange starts, which is when the one before ends. Requires !full().
  void Mark(Ticks now) { marks_[count_++] = now; }
  bool full() const { return count_ == marks_.size(); }

  // Nothing if no exchange but the first has ended.
  std::optional<v1::Latency> Summarise(double nanos_per_tick) const;

 private:
  std::vector<Ticks> marks_;
  size_t count_ = 0;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_PROBE_LATENCY_SAMPLES_H_
