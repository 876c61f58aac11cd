#include "controller/exec/flow_reports.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "common/text.h"
#include "controller/model/probe.h"

namespace railcheck {
namespace {

int Weight(v1::Outcome outcome) {
  if (IsSetUpProblem(outcome)) return 8;
  switch (outcome) {
    case v1::OUTCOME_OK:
      return 0;
    case v1::OUTCOME_STALLED:
      return 1;
    case v1::OUTCOME_MISSED_TURN:
      return 2;
    case v1::OUTCOME_RETRY_EXCEEDED:
      return 3;
    case v1::OUTCOME_COMPLETION_ERROR:
      return 4;
    case v1::OUTCOME_CORRUPT:
      return 5;
    case v1::OUTCOME_NEIGHBOUR_UNRESOLVED:
      return 7;
    default:
      return 6;
  }
}

uint32_t Narrow(uint64_t value) {
  return std::min<uint64_t>(value, std::numeric_limits<uint32_t>::max() / 2);
}

float Plausible(float rate) { return std::isfinite(rate) && rate > 0 ? rate : 0; }

void AddLosses(const EndReport& requester, const EndReport& responder, Measurement& measurement) {
  measurement.loss_known =
      requester.sequence_errors || requester.timeouts || responder.out_of_sequence;
  // Both ends count the same gaps.
  measurement.sequence_errors =
      std::max(requester.sequence_errors.value_or(0), responder.out_of_sequence.value_or(0));
  measurement.timeouts = requester.timeouts.value_or(0);
}

}  // namespace

void Setback::Add(v1::Outcome other, End at, const std::string& other_detail) {
  if (other == outcome && at != end && !ok()) end = End::kBoth;
  if (Weight(other) > Weight(outcome)) *this = {other, at, Printable(other_detail)};
}

void Setback::Add(const v1::Problem& problem, End at) {
  // An outcome that this controller does not know must neither pass nor blame the fabric.
  const v1::Outcome said = problem.outcome();
  const bool known = (WasMeasured(said) && said != v1::OUTCOME_OK) || IsSetUpProblem(said) ||
                     said == v1::OUTCOME_SKIPPED || said == v1::OUTCOME_MISSED_TURN;
  Add(known ? said : v1::OUTCOME_SETUP_ERROR, at, problem.detail());
}

void EndReport::Take(const v1::FlowResult& result) {
  const auto& messages = result.queue_pair_messages();
  const v1::Latency& times = result.latency();
  has_result = true;
  payload_missing = result.payload_missing();
  has_idle_queue_pair = std::ranges::find(messages, 0) != messages.end();
  has_samples = times.samples() > 0;
  payload_bps = Plausible(result.payload_bps());
  latency = {Narrow(times.min_ns()), Narrow(times.p50_ns()), Narrow(times.p99_ns()),
             Narrow(times.p999_ns()), Narrow(times.max_ns())};
  problem = result.has_problem() ? std::make_unique<v1::Problem>(result.problem()) : nullptr;
}

void EndReport::Take(const v1::CounterDeltas& counters) {
  const auto count = [](bool is_known, uint64_t rise) {
    return is_known ? std::optional(Narrow(rise)) : std::nullopt;
  };
  sequence_errors = count(counters.has_sequence_errors(), counters.sequence_errors());
  timeouts = count(counters.has_timeouts(), counters.timeouts());
  out_of_sequence = count(counters.has_out_of_sequence(), counters.out_of_sequence());
  members.assign(counters.members().begin(), counters.members().end());
}

bool LacksPayload(const EndReport& src, const EndReport& dst) {
  return dst.payload_missing && src.has_result && !src.problem && !dst.problem &&
         !src.has_idle_queue_pair;
}

Measurement JoinReports(v1::Probe probe, const EndReport& src, const EndReport& dst,
                        Setback& setback) {
  if (src.problem) setback.Add(*src.problem, End::kSource);
  if (dst.problem) setback.Add(*dst.problem, End::kDestination);
  Measurement measurement;
  if (probe == v1::PROBE_HEARTBEAT) return measurement;
  if (GivesRate(probe)) {
    if (setback.ok() && LacksPayload(src, dst)) {
      setback.Add(v1::OUTCOME_CORRUPT, End::kDestination,
                  "writes were acknowledged, but part of their payload never reached memory");
    }
    measurement.payload_bps = (IsTcp(probe) ? dst : src).payload_bps;
    if (!IsTcp(probe)) AddLosses(src, dst, measurement);
    return measurement;
  }
  if (setback.ok() && !src.has_samples)
    setback.Add(v1::OUTCOME_STALLED, End::kSource, "the probe took no sample");
  measurement.latency = src.latency;
  return measurement;
}

void AddToStory(v1::Probe probe, const v1::FlowResult& said, End end, bool interim,
                v1::FlowStory& story) {
  if (said.has_heartbeats()) {
    const bool unpinned =
        end == End::kSource ? said.heartbeats().unpinned() : story.heartbeats().unpinned();
    if (end == End::kSource) {
      story.set_heartbeats_sent(said.heartbeats().count());
      story.set_heartbeats_unsent(said.heartbeats().unsent());
    } else {
      *story.mutable_heartbeats() = said.heartbeats();
    }
    if (unpinned || story.has_heartbeats()) story.mutable_heartbeats()->set_unpinned(unpinned);
  }
  if (end != End::kSource) return;
  if (said.has_ring()) *story.mutable_ring() = said.ring();
  // A flow that has finished is still listed while its host's others run, without figures.
  const bool is_sample =
      !said.queue_pair_messages().empty() || said.has_problem() || said.payload_bps() > 0;
  if (interim && IsBandwidth(probe) && is_sample)
    story.add_interim_bps(Plausible(said.payload_bps()));
}

bool TellsNothing(const v1::FlowStory& story) {
  constexpr double kSteadyShare = 0.85;
  if (story.interim_bps().empty()) return story.ByteSizeLong() == 0;
  const auto [least, most] =
      std::minmax_element(story.interim_bps().begin(), story.interim_bps().end());
  return *least >= kSteadyShare * *most;
}

}  // namespace railcheck
