#include "agent/probe/arrival_counter.h"

#include <limits>

namespace railcheck::agent {
namespace {

constexpr uint64_t kRemembered = std::numeric_limits<uint64_t>::digits;

}  // namespace

void ArrivalCounter::Heard(uint64_t number) {
  if (number < heard_up_to_) {
    const uint64_t age = heard_up_to_ - 1 - number;
    if (age >= kRemembered || (unreported_ >> age & 1) == 0) return;
    unreported_ ^= uint64_t{1} << age;
    --lost_;
    lost_full_ -= number % 2;
    return;
  }
  const uint64_t step = number + 1 - heard_up_to_;
  lost_ += step - 1;
  lost_full_ += number / 2 - heard_up_to_ / 2;
  heard_up_to_ = number + 1;
  unreported_ =
      step >= kRemembered ? ~uint64_t{1} : unreported_ << step | ((uint64_t{1} << step) - 2);
}

void ArrivalCounter::Report(v1::WatchReport::Beat& report) {
  report.set_heard_up_to(heard_up_to_);
  report.set_lost(lost_);
  report.set_lost_full(lost_full_);
  unreported_ = 0;
}

}  // namespace railcheck::agent
