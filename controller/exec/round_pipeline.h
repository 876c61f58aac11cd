#ifndef RAILCHECK_CONTROLLER_EXEC_ROUND_PIPELINE_H_
#define RAILCHECK_CONTROLLER_EXEC_ROUND_PIPELINE_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "controller/exec/absentees.h"
#include "controller/exec/fleet.h"
#include "controller/exec/host_reader.h"
#include "controller/exec/host_test_driver.h"
#include "controller/exec/round_driver.h"
#include "controller/exec/stage_sequencer.h"
#include "controller/exec/switch_call.h"
#include "controller/exec/trace_driver.h"

namespace railcheck {

// Carries out the sequencer's steps. While one round measures, the last is stored and judged, the
// next is connected and the one after it prepared. A round with a timetable is also ordered before
// those ahead of it have ended. Traces, readings, retests and workloads run alone.
class RoundPipeline {
 public:
  // Where the results go, in the order in which the steps were given.
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void OnRound(RoundResult result) = 0;
    virtual void OnTraces(const std::vector<Trace>& traces) = 0;
    virtual void OnReadings(const v1::Readings& readings) = 0;
    virtual void OnHostTests(const v1::HostTestResults& results) = 0;
    virtual void OnSwitches(v1::SwitchReading reading) = 0;
    // The host missed a deadline. The pipeline has already given up on its answer.
    virtual void OnStraggler(HostId host) = 0;
    // Whether a flow between the two ports would leave every job alone.
    virtual bool IsClear(PortId src, PortId dst) const = 0;
  };

  // All arguments must outlive this.
  RoundPipeline(const Fabric& fabric, const Surveys& surveys, const Judge& judge,
                const PathCache& paths, StageSequencer& sequencer, Outbox& outbox,
                const Clock& clock, SwitchReader& switches, Listener& listener);

  // Does all that can be done now, but begins nothing while absentees are awaited. Returns when it
  // must be called again at the latest.
  absl::Time Advance(const Absentees& absentees);
  bool done() const { return sequencer_.done(); }
  bool tracing() const { return tracer_.has_value(); }
  bool reading_switches() const { return switch_call_.has_value(); }
  bool probing() const { return !rounds_.empty() && rounds_.front().is_probing(); }

  // Takes on a step that an earlier controller had in flight. Nothing is sent before Advance.
  void Resume(Step step);

  void Take(HostId host, v1::AgentMessage&& message);
  void Lose(HostId host, v1::Outcome outcome);
  // Call it when a host has been lost to a job, or fewer pairs are clear.
  void StopForJobs();

  // Hands over the rounds in flight as they stand.
  void Cancel();

 private:
  bool waiting() const;
  absl::Time NextCall(absl::Time not_before);
  void OrderAhead();
  size_t CountTimetabled() const;
  size_t MostTimetabled() const;
  void GiveUpOnStragglers();
  void AdvanceTracer();
  void AdvanceRounds();
  void HandOverResult();
  void SetUpLaterRounds();
  bool Admit(Step step);

  StageSequencer& sequencer_;
  const Clock& clock_;
  SwitchReader& switches_;
  Listener& listener_;
  RoundDriver::Context context_;
  const bool limits_locked_memory_;  // Some host does.
  std::deque<RoundDriver> rounds_;
  std::optional<RoundResult> unjudged_;  // Until the next round's first bandwidth turn has begun.
  std::optional<TraceDriver> tracer_;
  HostReader reader_;
  std::optional<SwitchCall> switch_call_;
  std::optional<HostTestDriver> host_tests_;
  Step resumed_;  // Finished, unless it waits to be admitted.
  uint32_t next_number_ = 1;
  // Of the tracer or the first round. A later round's set-up may be queued behind that one's, so
  // its time starts when it comes first.
  absl::Time deadline_ = absl::InfiniteFuture();
  absl::Time paused_until_ = absl::InfinitePast();
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_ROUND_PIPELINE_H_
