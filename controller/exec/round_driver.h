#ifndef RAILCHECK_CONTROLLER_EXEC_ROUND_DRIVER_H_
#define RAILCHECK_CONTROLLER_EXEC_ROUND_DRIVER_H_

#include <array>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "controller/exec/flow_reports.h"
#include "controller/exec/outbox.h"
#include "controller/exec/round_connector.h"
#include "controller/exec/round_context.h"
#include "controller/model/measurement.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// Has one round connected, runs its turns, and gathers a result for every flow.
class RoundDriver {
 public:
  using Context = RoundContext;

  // `context` and `stage` must outlive this.
  RoundDriver(Context& context, const v1::Stage& stage, uint32_t number, Round round);

  uint32_t number() const { return number_; }
  bool waiting() const { return connector_.waiting() || !awaited_.empty(); }
  // Its next phase traces paths, which no other round's load may disturb.
  bool traces_next() const { return connector_.traces_next(); }
  // Some connection's two NICs agreed on it.
  bool uses_ece() const { return result_.ece.agreed > 0; }
  bool set_up() const { return connector_.done(); }
  bool done() const {
    return set_up() && !waiting() && to_recheck_.empty() && turn_end_ == result_.round.flows.size();
  }
  bool is_retest() const { return result_.round.retest; }
  // It is set up, and has a bandwidth turn. Those come last.
  bool is_ready_to_load() const {
    return set_up() && !done() && IsBandwidth(result_.round.flows.back().probe);
  }
  // Its turns will all be sent in one order, or have been.
  bool takes_timetable() const {
    return set_up() && turn_end_ == 0 && connector_.may_take_timetable() &&
           context_.timetable.is_in_use();
  }
  bool has_timetable() const { return slack_.has_value(); }
  bool is_probing() const { return set_up() && waiting(); }

  // Sends the orders of the next phase or turn. Requires that it is neither waiting nor done.
  void Proceed();

  // Whether other rounds may be set up during the turn that has just started. Bandwidth probes
  // discard their first quarter, and latency probes would be disturbed.
  bool turn_hides_set_up() const { return hides_set_up_; }

  // How long the agents may take over what was last asked of them, and who has not answered.
  absl::Duration patience() const;
  std::vector<HostId> Stragglers() const {
    return set_up() ? awaited_.List() : connector_.Stragglers();
  }

  // Where stalls are expected, a screening round stops a latency turn when its sound flows are
  // over. Returns when to call this again.
  absl::Time StopStalledFlows();

  // Stops a long turn that has a flow in a job's way. An agent stops all its flows or none, and
  // their partners would then look bad, so none of the turn's flows counts. Requires is_probing().
  void StopForJobs();

  void Take(HostId host, v1::AgentMessage&& message);
  // Gives up on the host's connections, with AGENT_LOST, NO_REPORT or BUSY.
  void Lose(HostId host, v1::Outcome outcome);

  // Releases the round. Flows that have no result yet are cancelled.
  RoundResult Finish();

 private:
  // The NIC answers reads by itself, and a timetable's latency turns report no counters.
  bool NeedsNoTarget(const Flow& flow) const {
    return has_timetable() && flow.probe == v1::PROBE_READ_LAT;
  }
  size_t EndOfTurn(size_t first) const;
  // Gives both ends of a flow their order, in the Start that `start_at` has for their hosts.
  void OrderFlow(size_t id, absl::Duration margin, absl::FunctionRef<v1::Start&(HostId)> start_at);
  void StartTurn();
  void SendTimetable();
  void TakeTimetable(HostId host, const v1::TimetableReport& report);
  void SendRecheck();
  void SendStop();
  void TakeReport(HostId host, const v1::TurnReport& report);
  void CloseTurn();
  void TakeStories(HostId host, const v1::TurnReport& report);
  void Record(int flow, Measurement measurement, const Setback& setback);
  void RecordMemberLoads(int flow, const std::array<EndReport, 2>& ends);

  Context& context_;
  const v1::Stage& whole_stage_;
  const v1::Stage stage_;  // With the round's own settings.
  const uint32_t number_;
  RoundResult result_;
  RoundConnector connector_;
  // These two are of a turn. Until the first, the connector has its own.
  Awaited awaited_;
  absl::Duration patience_;
  size_t turn_begin_ = 0;  // The flows of the turn that was started last, or of the timetable.
  size_t turn_end_ = 0;
  std::vector<int> started_;     // The connections that have a flow in it.
  std::vector<int> to_recheck_;  // Its flows whose targets must look at their buffers again.
  bool rechecked_ = false;
  absl::Time turn_over_;
  bool stopped_for_jobs_ = false;
  bool is_timed_ = false;
  bool hurries_ = false;
  bool hides_set_up_ = false;
  bool has_hidden_set_up_ = false;
  std::optional<Timetable::Slack> slack_;
  std::array<int, 2>
      late_{};  // Ends of flows, on hosts that kept their first turn and that did not.
  std::vector<std::array<EndReport, 2>> ends_;  // By flow of the turn.
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_ROUND_DRIVER_H_
