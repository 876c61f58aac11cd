#include "agent/control/lease.h"

#include <algorithm>

namespace railcheck::agent {

Lease::~Lease() {
  {
    const std::lock_guard lock(mutex_);
    ending_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void Lease::Listen() {
  const std::lock_guard lock(mutex_);
  listening_ = true;
  silence_ = {};
  counted_ = std::chrono::steady_clock::now();
}

void Lease::Hear(const v1::ControllerMessage& message) {
  const std::lock_guard lock(mutex_);
  listening_ = false;
  if (message.has_survey()) {
    run_is_open_ = true;
    changed_.notify_one();
  }
  if (message.end_run()) run_is_open_ = false;
  if (run_is_open_ && !thread_.joinable() && message.ByteSizeLong() == 0)
    thread_ = std::thread([this] { Count(); });
}

bool Lease::expired() {
  const std::lock_guard lock(mutex_);
  return expired_;
}

void Lease::Count() {
  constexpr std::chrono::steady_clock::duration kTick = std::chrono::milliseconds(200);
  std::unique_lock lock(mutex_);
  while (silence_ < kTerm) {
    changed_.wait(lock, [this] { return ending_ || run_is_open_; });
    if (changed_.wait_for(lock, std::min(kTick, kTerm - silence_), [this] { return ending_; }))
      return;
    if (!listening_ || !run_is_open_) continue;
    // A time in which this process did not run says nothing of the controller.
    const auto now = std::chrono::steady_clock::now();
    silence_ += std::min(now - std::exchange(counted_, now), 2 * kTick);
  }
  expired_ = true;
  lock.unlock();
  on_expiry_();
}

}  // namespace railcheck::agent
