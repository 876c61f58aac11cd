#ifndef RAILCHECK_AGENT_PROBE_PACER_H_
#define RAILCHECK_AGENT_PROBE_PACER_H_

#include <algorithm>

#include "agent/probe/cycle_clock.h"

namespace railcheck::agent {

// Spaces posts evenly. The schedule is absolute, so a late wake-up is made good and does not lower
// the rate; but only `max_debt` of it, so that a long stall is not followed by a long burst.
class Pacer {
 public:
  Pacer() = default;
  Pacer(Ticks begin, double interval, Ticks max_debt)
      : begin_(begin), interval_(interval), max_debt_(max_debt) {}

  Ticks due() const { return begin_ + static_cast<Ticks>(elapsed_); }

  // Records a post made at `now`.
  void Advance(Ticks now) {
    elapsed_ = std::max<double>(elapsed_, now - begin_ - max_debt_) + interval_;
  }

 private:
  Ticks begin_ = 0;
  double interval_ = 0;
  Ticks max_debt_ = 0;
  double elapsed_ = 0;  // From `begin_` to the next post. Fractions of a tick add up at 800G.
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_PROBE_PACER_H_
