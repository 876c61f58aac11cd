#ifndef RAILCHECK_CONTROLLER_EXEC_TURN_TIMER_H_
#define RAILCHECK_CONTROLLER_EXEC_TURN_TIMER_H_

#include <cstdint>
#include <deque>
#include <map>
#include <utility>

#include "absl/time/time.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck {

// Says when a latency turn's sound flows are over, so that it need not wait for those that stall.
// It goes by the agents' own reports, which come as late as their orders did.
class TurnTimer {
 public:
  void Begin(v1::Probe probe, uint32_t samples, absl::Time now);
  void Note(const v1::TurnReport& report, absl::Time now);
  absl::Time due() const { return due_; }

 private:
  // By probe and samples: how long the first figures of the latest turns took to come.
  std::map<std::pair<v1::Probe, uint32_t>, std::deque<absl::Duration>> history_;
  std::deque<absl::Duration>* awaiting_first_ = nullptr;
  absl::Time start_;
  absl::Time due_ = absl::InfiniteFuture();
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_TURN_TIMER_H_
