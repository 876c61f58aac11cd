#include "sim/traffic.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "controller/model/probe.h"
#include "sim/frontend.h"
#include "sim/latency.h"
#include "sim/streams.h"

namespace railcheck::sim {

namespace {

// With ACS in the way, a NIC cannot reach its GPU. Returns whether that ends the attempt.
bool FailsOnGpuMemory(Turn& turn, int index) {
  if (!turn.settings.probe.gpu_memory()) return false;
  const Attempt& attempt = turn.attempts[index];
  const bool at_initiator = turn.network.Has(attempt.initiator, Fault::Kind::kAcs);
  const bool at_target = turn.network.Has(attempt.target, Fault::Kind::kAcs);
  if (!at_initiator && !at_target) return false;
  v1::Problem problem;
  problem.set_outcome(v1::OUTCOME_COMPLETION_ERROR);
  problem.set_detail(
      "the NIC could not reach this host's buffer: check the IOMMU and PCIe ACS (status 4, local "
      "protection error; vendor code 0x51)");
  AttemptResult& result = turn.result.attempts[index];
  *result.seen.mutable_problem() = at_initiator ? problem : NothingCompleted();
  if (at_target) *result.seen_by_target.mutable_problem() = problem;
  result.seconds = turn.settings.seconds;
  result.drained = false;
  result.fails_at = 0;
  return true;
}

// The copy leaves the log where it is, for the interim reports.
void EndHeartbeats(HeartbeatLog log, double seconds, const TurnSettings& settings,
                   AttemptResult& result) {
  result.seconds = seconds + settings.grace_seconds;
  result.seen.mutable_heartbeats()->set_count(log.SentBy(result.seconds));
  *result.seen_by_target.mutable_heartbeats() = log.HeardBy(seconds);
  for (v1::FlowResult* end : {&result.seen, &result.seen_by_target})
    end->mutable_heartbeats()->set_unpinned(settings.nics.lacks_uc);
}

void SendHeartbeats(Turn& turn, int index) {
  const Attempt& attempt = turn.attempts[index];
  const bool datagrams = turn.settings.nics.lacks_uc;
  const Course course =
      datagrams ? turn.network.FlowCourse(attempt.initiator, attempt.target, /*label=*/0,
                                          attempt.target_queue_pair, /*ece=*/false)
                : attempt.CourseOut(turn.network, 0);
  HeartbeatLog::Stretches stretches;
  stretches.reserve(turn.phases.size());
  for (const Phase& phase : turn.phases) {
    const uint32_t bytes = turn.settings.probe.mtu() + kHeaderBytes;
    double loss = Cross(turn.network, phase, course, bytes).loss;
    for (const Crossing& crossing : course) {
      if (const auto full = phase.overflows.find(crossing.wire); full != phase.overflows.end())
        loss += (1 - loss) * crossing.share * full->second;
    }
    stretches.push_back({phase.end, loss});
  }
  HeartbeatLog log(attempt.interval_us, std::move(stretches),
                   turn.chance.Below(std::numeric_limits<int>::max()));
  EndHeartbeats(log, turn.settings.seconds, turn.settings, turn.result.attempts[index]);
  turn.result.heartbeats.emplace(index, std::move(log));
}

void StopStream(double seconds, const TurnSettings& settings, int index, TurnResult& turn) {
  AttemptResult& result = turn.attempts[index];
  v1::FlowResult& seen = result.seen;
  const double rate = turn.MeanRate(index, 0, seconds);
  const double whole_rate = turn.MeanRate(index, 0, settings.seconds);
  const double share = rate > 0 ? rate * seconds / (whole_rate * settings.seconds) : 0;
  seen.set_payload_bps(share > 0 ? seen.payload_bps() * rate / whole_rate : 0);
  for (uint64_t& messages : *seen.mutable_queue_pair_messages()) messages *= share;
  if (seen.has_ring()) seen.mutable_ring()->set_checked(seen.ring().checked() * share);
  if (result.fails_at <= seconds) return;
  const auto& messages = seen.queue_pair_messages();
  result.drained = std::find(messages.begin(), messages.end(), 0) == messages.end();
  seen.clear_problem();
  if (!result.drained) *seen.mutable_problem() = NothingCompleted();
}

void StopLatency(double seconds, double grace_seconds, AttemptResult& result) {
  const uint32_t samples = result.seen.latency().samples() * seconds / result.seconds;
  // One that took long for its few samples was waiting for a lost or late packet.
  result.drained &= samples > 0 && seconds / samples <= grace_seconds &&
                    result.seen.latency().max_ns() / 1e9 <= grace_seconds;
  if (samples > 0) return result.seen.mutable_latency()->set_samples(samples);
  result.seen.clear_latency();
  *result.seen.mutable_problem() = NothingCompleted();
}

}  // namespace

TurnResult RunTurn(const Network& network, const TurnSettings& settings,
                   const std::vector<Attempt>& attempts, Chance& chance) {
  Turn turn{network, settings, attempts, chance, PhasesOf(network, settings)};
  turn.result.attempts.resize(attempts.size());
  turn.result.phase_ends.reserve(turn.phases.size());
  for (const Phase& phase : turn.phases) turn.result.phase_ends.push_back(phase.end);
  turn.result.counters.reserve(2 * attempts.size());
  Streams streams(turn);
  std::vector<int> pings;
  std::vector<int> heartbeats;
  for (int i = 0; i < std::ssize(attempts); ++i) {
    const v1::Probe probe = attempts[i].probe;
    if (IsTcp(probe) || FailsOnGpuMemory(turn, i)) continue;
    if (IsBandwidth(probe) || probe == v1::PROBE_RING) {
      streams.Add(i);
    } else if (probe == v1::PROBE_HEARTBEAT) {
      heartbeats.push_back(i);
    } else {
      pings.push_back(i);
    }
  }
  streams.Share();
  for (const int flow : heartbeats) SendHeartbeats(turn, flow);
  for (const int ping : pings) MeasureLatency(turn, ping);
  streams.Finish();
  RunTcp(turn);
  return std::move(turn.result);
}

void StopEarly(double seconds, const TurnSettings& settings, int attempt, TurnResult& turn) {
  AttemptResult& result = turn.attempts[attempt];
  if (result.seconds <= seconds + settings.grace_seconds) return;
  if (const auto log = turn.heartbeats.find(attempt); log != turn.heartbeats.end()) {
    EndHeartbeats(log->second, seconds, settings, result);
  } else if (!result.phase_bps.empty()) {
    StopStream(std::min(seconds, settings.seconds), settings, attempt, turn);
  } else if (result.fails_at > 0 && result.seen_by_target.payload_bps() == 0) {
    StopLatency(seconds, settings.grace_seconds, result);
  }
  result.seconds = seconds + settings.grace_seconds;
}

}  // namespace railcheck::sim
