#ifndef RAILCHECK_AGENT_PROBE_HEARTBEAT_LOG_H_
#define RAILCHECK_AGENT_PROBE_HEARTBEAT_LOG_H_

#include <array>
#include <cstdint>

#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// Turns the heartbeats that a target finds into losses and silences, in fixed memory. Times are
// microseconds from the start of the turn, by the target's clock unless they say otherwise.
//
// A heartbeat arrived between the last look that found nothing and the look that found it. Within
// those bounds the sender's clock places it, so a target that looks late makes no silence.
class HeartbeatLog {
 public:
  static constexpr size_t kSilences = 16;
  // A silence that no missing number proves must last this long.
  static constexpr int64_t kLeastUnprovenUs = 250'000;

  // `capacity` heartbeats can wait to be found.
  HeartbeatLog(int64_t interval_us, uint32_t capacity)
      : interval_(interval_us), capacity_(capacity) {}

  // `sent` is by the sender's clock.
  void Found(uint64_t number, int64_t sent, int64_t now);
  void FoundNothing(int64_t now);

  v1::Heartbeats Report() const;
  // The target once looked away for so long that heartbeats had nowhere to wait.
  bool was_deaf() const { return was_deaf_; }

 private:
  struct Span {
    int64_t start = 0;
    int64_t end = 0;
    int64_t length() const { return end - start; }
  };

  void NoteGap(uint64_t missing, int64_t sender_gap, int64_t arrival);
  void AddSilence(Span silence);

  const int64_t interval_;
  const uint32_t capacity_;
  uint64_t count_ = 0;
  uint64_t lost_ = 0;
  uint64_t next_number_ = 0;
  int64_t last_sent_ = 0;
  int64_t last_arrival_ = 0;
  int64_t last_empty_look_ = 0;
  uint32_t backlog_ = 0;     // Found since that look.
  bool overflowed_ = false;  // The next gap is the target's own doing.
  bool was_deaf_ = false;
  Span latest_;                          // It may still grow.
  std::array<Span, kSilences> longest_;  // Of those before it.
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_PROBE_HEARTBEAT_LOG_H_
