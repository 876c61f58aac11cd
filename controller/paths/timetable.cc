#include "controller/paths/timetable.h"

#include <algorithm>
#include <vector>

#include "controller/model/probe.h"

namespace railcheck {
namespace {

constexpr absl::Duration kLongestTimedTurn = absl::Seconds(4);
constexpr absl::Duration kLongestUsualGrace = absl::Milliseconds(20);
constexpr absl::Duration kLeastMargin = absl::Milliseconds(2);
constexpr absl::Duration kWidestMargin = absl::Milliseconds(64);
constexpr absl::Duration kLeastLead = absl::Milliseconds(50);
constexpr absl::Duration kLeadForEachHost = absl::Microseconds(200);
constexpr absl::Duration kLongestLead = absl::Seconds(5);
constexpr double kToleratedLate = 0.01;  // They are made up after the stage.

absl::Duration Adapted(absl::Duration now, absl::Duration used, absl::Duration least, double late) {
  // Several rounds are in flight, and all may suffer from one delay.
  if (late > kToleratedLate) return std::max(now, 2 * used);
  return late > 0 ? now : std::max(least, now * 0.98);
}

}  // namespace

bool SuitsTimetable(const v1::ProbeSettings& settings, const Round& round) {
  return !round.retest && round.attempt < kCarefulAttempt && settings.max_parallel_latency() == 0 &&
         absl::Microseconds(round.DurationMicros(settings)) <= kLongestTimedTurn;
}

absl::Duration TimetableGrace(const v1::ProbeSettings& settings, const Round& round) {
  double seconds = 0;
  for (const Flow& flow : round.flows) {
    if (flow.offered_bps == 0) continue;
    // Each queue pair has at least two messages in flight, and may drain at a quarter of its rate.
    const double queue_pairs =
        std::max<double>(round.ConnectionOf(flow).queue_pairs, settings.queue_pairs());
    seconds =
        std::max(seconds, 4 * 2 * queue_pairs * settings.message_size() * 8 / flow.offered_bps);
  }
  return std::max(absl::Seconds(seconds),
                  std::clamp(absl::Microseconds(round.DurationMicros(settings)) / 10,
                             2 * kLeastMargin, kLongestUsualGrace));
}

Timetable::Timetable(size_t hosts)
    : slack_{kLeastLead + kLeadForEachHost * static_cast<int64_t>(hosts), kLeastMargin} {}

bool Timetable::is_in_use() const {
  return slack_.margin <= kWidestMargin && slack_.lead <= kLongestLead;
}

Timetable::Slack Timetable::BeginRound(absl::Time now) {
  end_ = std::max(end_, now + slack_.lead);
  return slack_;
}

Timetable::Slot Timetable::Add(Slot slot) {
  slot.at = end_;
  end_ += slot.duration + slot.grace + (slack_.margin - kLeastMargin);
  return slot;
}

Timetable::Slot Timetable::AddLatency(const v1::Stage& stage, v1::Probe probe) {
  constexpr double kRoom = 1.2;
  const absl::Duration limit = absl::Nanoseconds(
      IsRead(probe) ? stage.limits().read_latency_ns() : 2 * stage.limits().write_latency_ns());
  const absl::Duration measured = round_trips_[IsRead(probe)];
  const absl::Duration each = measured == absl::ZeroDuration() ? limit : kRoom * measured;
  // With few samples, a path at the limit must still have time for some.
  const absl::Duration sampling =
      std::min(std::max(each * int64_t{stage.probe().latency_samples()}, 4 * limit),
               absl::Microseconds(stage.probe().duration_us()));
  return Add({.duration = sampling + 2 * slack_.margin,
              .grace = 2 * limit + absl::Milliseconds(1),
              .most_late = slack_.margin,
              .margin = slack_.margin});
}

// A flow that is late must still end before the next turn, and be running when the others measure.
Timetable::Slot Timetable::AddBandwidth(absl::Duration duration, absl::Duration grace) {
  return Add({.duration = duration,
              .grace = grace,
              .most_late = std::min(grace + (slack_.margin - kLeastMargin), duration / 2)});
}

void Timetable::NoteLateness(const Slack& slack, double for_orders, double for_turns) {
  slack_ = {Adapted(slack_.lead, slack.lead, kLeastLead, for_orders),
            Adapted(slack_.margin, slack.margin, kLeastMargin, for_turns)};
}

void Timetable::NoteLatencies(const RoundResult& result) {
  for (const v1::Probe probe : {v1::PROBE_WRITE_LAT, v1::PROBE_READ_LAT}) {
    std::vector<uint32_t> medians;
    for (size_t i = 0; i < result.measurements.size(); ++i) {
      if (result.round.flows[i].probe == probe && result.measurements[i].outcome == v1::OUTCOME_OK)
        medians.push_back(result.measurements[i].latency.p50_ns);
    }
    if (medians.empty()) continue;
    const auto most = medians.begin() + std::ssize(medians) * 9 / 10;
    std::ranges::nth_element(medians, most);
    ExpectRoundTrip(probe, absl::Nanoseconds(*most) * (IsRead(probe) ? 1 : 2));
  }
}

}  // namespace railcheck
