#include "agent/frontend/schedule.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"

namespace railcheck::agent {
namespace {

// For a turn that has no duration. It lets a lost SYN be sent again twice.
constexpr uint64_t kConnectMicros = 5'000'000;

}  // namespace

Schedule::Schedule(const v1::Start& order, Doorbell doorbell)
    : duration_(TicksFromMicros(order.duration_us())),
      grace_(TicksFromMicros(order.grace_us())),
      connect_by_(begin_ +
                  (duration_ == 0 ? TicksFromMicros(kConnectMicros) : (duration_ + grace_) / 2)),
      cutoff_(duration_ == 0 ? kNever : begin_ + duration_ + grace_),
      doorbell_(std::move(doorbell)) {}

void Schedule::Halt() {
  halted_ = true;
  doorbell_.Ring();
}

Ticks Schedule::End(Ticks connected) const {
  return duration_ == 0 ? kNever : std::min(connected, begin_ + grace_ / 2) + duration_;
}

bool Schedule::Wait(absl::Span<const pollfd> sockets, Ticks deadline) const {
  absl::InlinedVector<pollfd, 2> watched(sockets.begin(), sockets.end());
  watched.push_back({.fd = doorbell_.fd(), .events = POLLIN});
  for (Ticks now = Now(); now < deadline && !halted_; now = Now()) {
    const timespec timeout =
        absl::ToTimespec(absl::Seconds(std::min(ToSeconds(deadline - now), 60.0)));
    if (ppoll(watched.data(), watched.size(), &timeout, nullptr) > 0) return !halted_;
  }
  return false;
}

bool Schedule::Wait(int socket, int16_t events, Ticks deadline) const {
  return Wait({{.fd = socket, .events = events}}, deadline);
}

bool Schedule::HaltFollows() const {
  SleepUntil(std::min(Now() + grace_, cutoff_));
  return halted_;
}

absl::Status NoThread(const std::system_error& error) {
  return absl::ResourceExhaustedError(absl::StrCat("cannot start a thread: ", error.what(),
                                                   "; raise TasksMax in the agent's systemd unit"));
}

}  // namespace railcheck::agent
