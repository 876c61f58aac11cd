#ifndef RAILCHECK_AGENT_PROBE_RATE_WINDOW_H_
#define RAILCHECK_AGENT_PROBE_RATE_WINDOW_H_

#include <algorithm>
#include <cstdint>

#include "agent/probe/cycle_clock.h"

namespace railcheck::agent {

// The rate at which one queue pair completes messages between two marks in time.
//
// Completions come in steps, so the count at each mark is interpolated between the last completion
// before it and the first after it. Coarse steps then do not quantise the rate, and a stall counts.
// Timing from the completion before the first mark to the one after the second would read low: a
// mark tends to fall into a long gap, and both gaps would be charged in full.
class RateWindow {
 public:
  RateWindow() = default;
  RateWindow(Ticks first_post, Ticks open, Ticks close)
      : first_post_(first_post), last_time_(first_post), open_{open}, close_{close} {}

  // `total` messages have completed by `now`. Called whenever the total grows.
  void Observe(uint64_t total, Ticks now) {
    if (!open_.passed && now > open_.time) {
      Pass(open_, total, now);
      total_before_open_ = last_total_;
    }
    if (close_.passed) return;
    if (now > close_.time) Pass(close_, total, now);
    last_total_ = total;
    last_time_ = now;
  }

  // Brings the second mark forward to `now`. If that leaves no window, it opens at the first post.
  void CloseEarly(Ticks now) {
    close_.time = std::min(close_.time, now);
    if (close_.time <= open_.time) open_ = {.time = first_post_, .passed = true};
  }

  // Completed after the first mark, up to the first completion after the second.
  uint64_t messages() const { return open_.passed ? last_total_ - total_before_open_ : 0; }

  double MessagesPerTick() const {
    if (messages() == 0 || close_.time <= open_.time) return 0;
    const double at_close = close_.passed ? close_.total : last_total_;
    return (at_close - open_.total) / (close_.time - open_.time);
  }

 private:
  struct Mark {
    Ticks time = 0;
    double total = 0;
    bool passed = false;
  };

  void Pass(Mark& mark, uint64_t total, Ticks now) const {
    const double share = static_cast<double>(mark.time - last_time_) / (now - last_time_);
    mark.total = last_total_ + share * (total - last_total_);
    mark.passed = true;
  }

  Ticks first_post_ = 0;
  Ticks last_time_ = 0;
  uint64_t last_total_ = 0;
  uint64_t total_before_open_ = 0;
  Mark open_;
  Mark close_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_PROBE_RATE_WINDOW_H_
