#ifndef RAILCHECK_AGENT_FRONTEND_SCHEDULE_H_
#define RAILCHECK_AGENT_FRONTEND_SCHEDULE_H_

#include <poll.h>

#include <atomic>
#include <cstdint>
#include <system_error>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "agent/probe/cycle_clock.h"
#include "agent/verbs/doorbell.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// The deadlines of one turn, which begins now, and the only way in which its probes wait.
// Thread-safe.
class Schedule {
 public:
  Schedule(const v1::Start& order, Doorbell doorbell);

  // Ends every wait, present and future.
  void Halt();
  bool halted() const { return halted_; }

  Ticks begin() const { return begin_; }
  // Leaves a probe at least half of the duration to measure in.
  Ticks connect_by() const { return connect_by_; }
  // When a probe that got its connections at `connected` stops sending. A slow first contact comes
  // out of the grace first.
  Ticks End(Ticks connected) const;
  Ticks cutoff() const { return cutoff_; }

  // Whether a socket became ready before the deadline and the halt.
  bool Wait(absl::Span<const pollfd> sockets, Ticks deadline) const;
  bool Wait(int socket, int16_t events, Ticks deadline) const;
  void SleepUntil(Ticks deadline) const { Wait({}, deadline); }

  // The two ends of a flow are stopped at slightly different times. So a peer that hangs up early
  // is at fault only if no halt follows within the grace.
  bool HaltFollows() const;

 private:
  const Ticks begin_ = Now();
  const Ticks duration_;  // 0: until stopped.
  const Ticks grace_;
  const Ticks connect_by_;
  const Ticks cutoff_;
  const Doorbell doorbell_;
  std::atomic<bool> halted_ = false;
};

// The error for a thread that cannot be started.
absl::Status NoThread(const std::system_error& error);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_FRONTEND_SCHEDULE_H_
