#include "agent/control/run_guard.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace railcheck::agent {

RunGuard::RunGuard(HostBackend& host, PortsByRail ports, v1::Guard guard, Reply<v1::Activity> alarm)
    : host_(host),
      ports_(std::move(ports)),
      guard_(std::move(guard)),
      alarm_(std::move(alarm)),
      thread_([this] { KeepLooking(); }) {}

RunGuard::~RunGuard() {
  {
    const std::lock_guard lock(mutex_);
    done_ = true;
  }
  ended_.notify_one();
  thread_.join();
}

void RunGuard::Check() {
  const std::lock_guard lock(mutex_);
  if (!done_) CheckLocked();
}

void RunGuard::KeepLooking() {
  constexpr std::chrono::milliseconds kPeriod(250);
  std::unique_lock lock(mutex_);
  while (!ended_.wait_for(lock, kPeriod, [this] { return done_; })) CheckLocked();
}

void RunGuard::CheckLocked() {
  v1::Activity activity = host_.Observe(ports_, guard_, std::chrono::microseconds::zero());
  done_ = std::any_of(activity.rails().begin(), activity.rails().end(),
                      [](const v1::Activity::Rail& rail) { return !rail.processes().empty(); });
  if (done_) alarm_(std::move(activity));
}

}  // namespace railcheck::agent
