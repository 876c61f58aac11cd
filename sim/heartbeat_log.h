#ifndef RAILCHECK_SIM_HEARTBEAT_LOG_H_
#define RAILCHECK_SIM_HEARTBEAT_LOG_H_

#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::sim {

// What the target of a heartbeat flow has heard. Heartbeat n is sent n intervals into the turn. A
// copy hears the same as its original, however often either is read.
class HeartbeatLog {
 public:
  // Until `end`, in seconds, each heartbeat is lost with this probability.
  struct Stretch {
    double end = 0;
    double loss = 0;
  };
  using Stretches = absl::InlinedVector<Stretch, 1>;

  HeartbeatLog(uint32_t interval_us, Stretches stretches, uint64_t seed);

  uint64_t SentBy(double seconds) const;
  // Call it in order of time.
  v1::Heartbeats HeardBy(double seconds);

 private:
  // Heartbeats in a row that are lost.
  struct Gap {
    uint64_t first = 0;
    uint64_t end = 0;
  };

  Gap FirstLoss(uint64_t from) const;
  Gap NextGap(uint64_t from) const;
  static void KeepIfLong(const Gap& gap, std::vector<Gap>& longest);

  uint64_t interval_us_;
  Stretches stretches_;
  uint64_t seed_;
  Gap next_;  // The first after which nothing has arrived yet.
  uint64_t lost_ = 0;
  std::vector<Gap> longest_;
};

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_HEARTBEAT_LOG_H_
