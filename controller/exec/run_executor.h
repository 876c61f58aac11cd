#ifndef RAILCHECK_CONTROLLER_EXEC_RUN_EXECUTOR_H_
#define RAILCHECK_CONTROLLER_EXEC_RUN_EXECUTOR_H_

#include <deque>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "controller/exec/absentees.h"
#include "controller/exec/round_pipeline.h"
#include "controller/exec/stage_sequencer.h"
#include "controller/results/judge.h"
#include "controller/store/store.h"
#include "controller/topology/shared_leaves.h"

namespace railcheck {

// The measuring part of a run. Whatever the agents report is stored first, and then judged.
class RunExecutor final : private RoundPipeline::Listener {
 public:
  // `record` holds the surveys that were made at `began`. The references must outlive this.
  RunExecutor(v1::RunRecord record, Scope scope, RunNumber run, Store& store, Outbox& outbox,
              const Clock& clock, SwitchReader& switches, absl::Time began);

  // One of these two comes first. The hosts without a survey are absent, or silent if `fleet` has
  // them.
  void Begin(const Fleet& fleet);
  // Goes through the run's journal, and takes up again the steps that were in flight at its end.
  absl::Status Replay(const v1::RunRecord& record);

  const Judge& judge() const { return judge_; }
  bool HasAgent(HostId host) const { return judge_.AgentOf(host) == v1::OUTCOME_OK; }

  absl::Time Advance();
  bool done() const { return pipeline_.done() && reread_stored_; }
  // The first failure to store something. Nothing more should be measured after one.
  const absl::Status& store_status() const { return store_status_; }

  void OnMessage(HostId host, v1::AgentMessage&& message);
  // With `awaited`, the run waits a little for its return.
  void OnDetach(HostId host, bool awaited);
  // A job may be using the host's links. Unless `shares_uplinks`, no flow crosses those from now
  // on.
  void AddJob(HostId host, bool shares_uplinks);
  // From now on no flow crosses the uplinks of that switch.
  void AddHeldUplinkOf(const std::string& node);
  // Gives the host up to a job or an operator, and counts nothing that it has in flight.
  void Leave(HostId host);
  // The parts whose bad results a job could have caused.
  Cables Disturbed() const;
  bool HasEndedFirstStage() const { return sequencer_.stages_done() > 0; }
  // Whether a sliced stage has had all its probes from one host to the other, on some rail.
  bool HasReached(HostId src, HostId dst) const { return reached_[IndexOf(src, dst)]; }
  const Fabric& fabric() const { return fabric_; }
  const v1::Profile& profile() const { return profile_; }

  // Stops all flows. What is known of jobs may still be added.
  void Cancel();
  // Frees a fifth of the run's memory for its last report, unless that judges the facts again.
  void CloseAudit() { judge_.CloseAudit(); }

  void DescribeProgress(v1::RunProgress& progress) const;

 private:
  void OnRound(RoundResult result) override;
  void OnTraces(const std::vector<Trace>& traces) override;
  void OnReadings(const v1::Readings& readings) override;
  void OnHostTests(const v1::HostTestResults& results) override;
  void OnSwitches(v1::SwitchReading reading) override;
  void OnStraggler(HostId host) override;
  bool IsClear(PortId src, PortId dst) const override { return avoided_.IsClear(src, dst); }

  void NoteAgent(HostId host, v1::Outcome outcome, const v1::Surveyed* survey = nullptr);
  void NoteSurvey(HostId host, v1::Surveyed survey);
  void Append(v1::JournalEntry& entry);
  void Fold(const RoundResult& result);
  void Fold(const v1::AgentEvent& event);
  void Fold(v1::Reread reread);
  void Fold(const v1::HostTestResults& results);
  absl::Status ReplayEntry(const v1::JournalEntry& entry, const v1::RunRecord& record,
                           std::deque<Step>& in_flight);
  double SecondsIn() const { return absl::ToDoubleSeconds(clock_.Now() - began_); }
  absl::Time Reread();
  size_t IndexOf(HostId src, HostId dst) const { return src * fabric_.hosts().size() + dst; }
  void NoteReached(const RoundResult& result);

  const v1::Profile profile_;
  const RunNumber run_;
  Store& store_;
  absl::Status store_status_;
  Surveys surveys_;  // Once the judge has taken them, only what orders are made from.
  std::vector<LldpNeighbor> neighbors_;  // Until the judge takes them.
  const Fabric fabric_;                  // As built.
  const Scope scope_;
  SharedLeaves shared_;
  SharedLeaves avoided_;
  Cables left_;
  PathCache paths_;
  Judge judge_;
  StageSequencer sequencer_;
  RoundPipeline pipeline_;
  Absentees absentees_;
  std::vector<int> missed_deadlines_;  // By host.
  std::vector<bool> reached_;          // By pair of hosts.
  bool cancelled_ = false;

  Outbox& outbox_;
  const Clock& clock_;
  SwitchReader& switches_;
  const absl::Time began_;
  Awaited rereading_;
  std::optional<absl::Time> reread_deadline_;
  std::optional<SwitchCall> rereading_switches_;
  v1::JournalEntry reread_;
  bool reread_stored_ = false;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_RUN_EXECUTOR_H_
