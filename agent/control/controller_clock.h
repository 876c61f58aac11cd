#ifndef RAILCHECK_AGENT_CONTROL_CONTROLLER_CLOCK_H_
#define RAILCHECK_AGENT_CONTROL_CONTROLLER_CLOCK_H_

#include <chrono>
#include <cstdint>
#include <optional>

namespace railcheck::agent {

inline int64_t SteadyMicros() {
  return std::chrono::duration_cast<std::chrono::microseconds>(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

// Turns the controller's times into this host's, without NTP. A message arrives later than it says
// that it was sent, so the quickest one tells the most. Hosts then agree to within the difference
// between their shortest delays.
class ControllerClock {
 public:
  void Hear(int64_t sent_us, int64_t now_us) {
    // Two crystals drift apart by up to 100 parts in a million, so an old message counts for less.
    constexpr int64_t kMicrosForOneOfDrift = 10'000;
    if (ahead_us_ && now_us - sent_us > *ahead_us_ + (now_us - heard_us_) / kMicrosForOneOfDrift)
      return;
    ahead_us_ = now_us - sent_us;
    heard_us_ = now_us;
  }

  bool is_set() const { return ahead_us_.has_value(); }
  int64_t ToOwn(int64_t controller_us) const { return controller_us + ahead_us_.value_or(0); }

 private:
  std::optional<int64_t> ahead_us_;
  int64_t heard_us_ = 0;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CONTROL_CONTROLLER_CLOCK_H_
