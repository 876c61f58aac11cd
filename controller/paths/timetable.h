#ifndef RAILCHECK_CONTROLLER_PATHS_TIMETABLE_H_
#define RAILCHECK_CONTROLLER_PATHS_TIMETABLE_H_

#include <array>
#include <cstddef>

#include "absl/time/time.h"
#include "controller/model/measurement.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

// Whether the turns of a matrix's round may run to a timetable. An exchange between turns costs
// little beside a long turn, and hosts whose latency probes are capped lack the CPUs to keep time.
bool SuitsTimetable(const v1::ProbeSettings& settings, const Round& round);

// How long the round's bandwidth probes may take to drain in a timetable.
absl::Duration TimetableGrace(const v1::ProbeSettings& settings, const Round& round);

// Gives the turns of a matrix their times, so that agents need not wait for the controller between
// them. It leaves more room when agents are late, and less again when they are not.
class Timetable {
 public:
  struct Slot {
    absl::Time at;
    absl::Duration duration;
    absl::Duration grace;
    absl::Duration most_late;
    absl::Duration margin;  // That a latency probe's initiator leaves at each end.
  };
  struct Slack {
    absl::Duration lead;  // From a round's order to its first turn.
    absl::Duration margin;
  };

  explicit Timetable(size_t hosts);

  // False once agents have been so late that they are better started turn by turn.
  bool is_in_use() const;
  absl::Time end() const { return end_; }

  // The slots that follow are of a round that is ordered now.
  Slack BeginRound(absl::Time now);
  Slot AddLatency(const v1::Stage& stage, v1::Probe probe);
  Slot AddBandwidth(absl::Duration duration, absl::Duration grace);

  // Of a round that was given `slack`: the shares of its flows that were late, on hosts that missed
  // their first turn and on the others.
  void NoteLateness(const Slack& slack, double for_orders, double for_turns);
  // Latency turns are then as long as their samples take on most paths.
  void NoteLatencies(const RoundResult& result);
  void ExpectRoundTrip(v1::Probe probe, absl::Duration time) { round_trips_[IsRead(probe)] = time; }

 private:
  Slot Add(Slot slot);

  Slack slack_;
  absl::Time end_ = absl::UnixEpoch();
  std::array<absl::Duration, 2> round_trips_{};  // Of writes, and of reads. Zero until measured.
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_PATHS_TIMETABLE_H_
