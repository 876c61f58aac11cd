#include "agent/frontend/request_response.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "agent/probe/latency_samples.h"
#include "agent/verbs/problem.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

constexpr char kByte[] = "?";

absl::Status AwaitByte(const Socket& socket, const Schedule& schedule) {
  while (schedule.Wait(socket.fd(), POLLIN, schedule.cutoff())) {
    char byte = 0;
    ASSIGN_OR_RETURN(const size_t count, socket.Receive({&byte, 1}));
    if (count == 1) return absl::OkStatus();
  }
  return absl::DeadlineExceededError("none came before the end of the turn");
}

absl::Status Exchange(const Socket& socket, const Schedule& schedule, Ticks end,
                      LatencySamples& samples) {
  while (true) {
    const Ticks now = Now();
    samples.Mark(now);
    if (samples.full() || now >= end) return absl::OkStatus();
    RETURN_IF_ERROR(socket.Send(kByte).status());
    RETURN_IF_ERROR(AwaitByte(socket, schedule));
  }
}

}  // namespace

absl::Status SendRequests(const Socket& socket, const Schedule& schedule, size_t samples,
                          Ticks margin, v1::FlowResult& result) {
  const Ticks end = schedule.End(Now()) - margin;
  LatencySamples times(samples);
  schedule.SleepUntil(std::min(schedule.begin() + margin, end));
  const absl::Status exchanged = Exchange(socket, schedule, end, times);
  if (const auto latency = times.Summarise(1e9 / TicksPerSecond())) {
    *result.mutable_latency() = *latency;
  }
  if (!exchanged.ok() && !schedule.HaltFollows()) {
    return Failure(v1::OUTCOME_STALLED,
                   absl::StrCat("a TCP request got no response: ", exchanged.message()));
  }
  if (result.has_latency()) return absl::OkStatus();
  return Failure(v1::OUTCOME_STALLED, "no TCP request got its response while it was measured");
}

void AnswerRequests(const Socket& socket, const Schedule& schedule) {
  while (AwaitByte(socket, schedule).ok() && socket.Send(kByte).ok()) {
  }
}

}  // namespace railcheck::agent
