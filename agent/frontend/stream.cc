#include "agent/frontend/stream.h"

#include <algorithm>
#include <string>
#include <system_error>
#include <thread>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/probe/rate_window.h"
#include "agent/verbs/problem.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

// Large enough to make system calls rare, and small enough to stay in a core's cache.
constexpr size_t kWriteBytes = 256 << 10;
constexpr double kPacedWritesPerSecond = 1000;

// The time for which the streams run, from now, and its middle half.
struct Period {
  explicit Period(const Schedule& schedule) : begin(Now()), end(schedule.End(begin)) {
    if (end == kNever) return;
    open = begin + (end - begin) / 4;
    close = end - (end - begin) / 4;
  }

  Ticks begin;
  Ticks end;
  Ticks open = begin;
  Ticks close = kNever;
};

// Runs `stream` for each socket, and says whether one broke while it was measured. The end that
// finishes first breaks them all, so a later error means nothing.
absl::Status RunStreams(size_t count, const Schedule& schedule, const Period& period,
                        absl::FunctionRef<absl::Status(size_t)> stream) {
  std::vector<absl::Status> errors(count);
  try {
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (size_t i = 0; i < count; ++i) {
      threads.emplace_back([&, i] {
        const absl::Status error = stream(i);
        if (!error.ok() && Now() < period.close && !schedule.HaltFollows()) errors[i] = error;
      });
    }
  } catch (const std::system_error& error) {
    return NoThread(error);
  }
  for (const absl::Status& error : errors) {
    if (error.ok()) continue;
    return Failure(v1::OUTCOME_COMPLETION_ERROR,
                   absl::StrCat("a TCP stream broke while it was measured: ", error.message()));
  }
  return absl::OkStatus();
}

absl::Status Send(const Socket& socket, const Schedule& schedule, const Period& period,
                  absl::string_view payload, double ticks_per_byte) {
  uint64_t total = 0;
  while (!schedule.halted() && Now() < period.end) {
    ASSIGN_OR_RETURN(const size_t count, socket.Send(payload));
    total += count;
    if (count < payload.size()) schedule.Wait(socket.fd(), POLLOUT, period.end);
    if (ticks_per_byte == 0) continue;
    const double due = period.begin + total * ticks_per_byte;
    schedule.SleepUntil(due < static_cast<double>(period.end) ? static_cast<Ticks>(due)
                                                              : period.end);
  }
  return absl::OkStatus();
}

absl::Status Receive(const Socket& socket, const Schedule& schedule, const Period& period,
                     RateWindow& window) {
  uint64_t total = 0;
  while (schedule.Wait(socket.fd(), POLLIN, period.end)) {
    ASSIGN_OR_RETURN(const size_t count, socket.Discard());
    total += count;
    if (count > 0) window.Observe(total, Now());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SendStreams(const std::vector<Socket>& sockets, const Schedule& schedule,
                         double pace_bps) {
  size_t write_bytes = kWriteBytes;
  double ticks_per_byte = 0;
  if (pace_bps > 0) {
    const double bytes_per_second = pace_bps / 8 / sockets.size();
    write_bytes = std::clamp<double>(bytes_per_second / kPacedWritesPerSecond, 1, kWriteBytes);
    ticks_per_byte = TicksPerSecond() / bytes_per_second;
  }
  const std::string payload(write_bytes, 'r');
  const Period period(schedule);
  return RunStreams(sockets.size(), schedule, period, [&](size_t i) {
    return Send(sockets[i], schedule, period, payload, ticks_per_byte);
  });
}

absl::Status ReceiveStreams(const std::vector<Socket>& sockets, const Schedule& schedule,
                            v1::FlowResult& result) {
  const Period period(schedule);
  std::vector<RateWindow> windows(sockets.size());
  RETURN_IF_ERROR(RunStreams(sockets.size(), schedule, period, [&](size_t i) {
    RateWindow window(period.begin, period.open, period.close);
    absl::Status status = Receive(sockets[i], schedule, period, window);
    window.CloseEarly(Now());
    windows[i] = window;
    return status;
  }));
  double bytes_per_tick = 0;
  int stalled = 0;
  for (const RateWindow& window : windows) {
    bytes_per_tick += window.MessagesPerTick();
    stalled += window.messages() == 0;
  }
  result.set_payload_bps(8 * bytes_per_tick * TicksPerSecond());
  if (stalled == 0) return absl::OkStatus();
  return Failure(v1::OUTCOME_STALLED,
                 absl::StrFormat("%d of %d TCP streams connected, and then delivered nothing while "
                                 "they were measured; check the MTU along the path",
                                 stalled, windows.size()));
}

}  // namespace railcheck::agent
