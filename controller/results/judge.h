#ifndef RAILCHECK_CONTROLLER_RESULTS_JUDGE_H_
#define RAILCHECK_CONTROLLER_RESULTS_JUDGE_H_

#include <optional>
#include <string>
#include <vector>

#include "controller/results/assessment.h"
#include "controller/results/pair_screen.h"
#include "controller/stages/patterns.h"
#include "controller/stages/rare_loss_load.h"
#include "controller/stages/reload_test.h"

namespace railcheck {

// Folds what the agents report into coverage and findings, and asks for the retests that it needs.
// It keeps state for each part, and for pairs a few bits. It does no I/O and reads no clock.
class Judge {
 public:
  // All arguments must outlive this.
  Judge(const Fabric& fabric, const Scope& scope, const v1::Profile& profile, PathCache& paths,
        uint64_t seed, v1::SwitchReading switches = {});

  void NoteSurvey(HostId host, v1::Surveyed survey);
  void NoteLldpNeighbors(std::vector<LldpNeighbor> neighbors) {
    audit_.NoteLldpNeighbors(std::move(neighbors));
  }
  void NoteReread(v1::Reread reread);
  void CloseAudit() { audit_.Close(); }
  // Whether that left links to be loaded again. The steps for them then come from NextReload.
  bool WantsReload() const { return reload_.has_value(); }
  Step NextReload();
  // Of the routing survey. It overfills links on purpose, so only its first contacts and its wrong
  // bytes count.
  void NoteExperiment(const RoundResult& result);

  // `outcome` is AGENT_ABSENT, AGENT_LOST, NO_REPORT or BUSY; or OK, when the agent is back.
  void NoteAgent(HostId host, v1::Outcome outcome);

  // Why no flow should be sent to the port, or OK.
  v1::Outcome ObstacleOf(PortId port) const;
  v1::Outcome AgentOf(HostId host) const { return agents_[host]; }
  bool IsUsable(PortId port) const;
  bool IsSound(LinkId link) const;
  // As it would be if it began now.
  GpuStage GpuStageOf(int index) const;
  bool ExpectsStalls() const { return faults_.HoldsUpSmallPackets(); }

  void BeginStage(int index, const Schedule& schedule);
  // The probes of a stage that agents missed and are back for, or that a screen left open. Begin
  // the stage again to run them.
  std::vector<PairCoverage::MakeUps> TakeMakeUps(int stage);
  // It must have been graded.
  void Fold(const RoundResult& result);
  void NoteHostTests(const v1::HostTestResults& results);
  void NoteReadings(const v1::Readings& readings);
  void NoteSwitches(v1::SwitchReading reading);
  const SwitchReadings& switches() const { return switches_; }

  // Call only when every round so far has been folded. A finished step ends the stage. All of a
  // workload's steps come from here.
  Step NextRetest();
  double WorkloadShareDone() const;
  // The load for rare loss that is due after a screening round, if any is.
  std::optional<Round> LoadAfter(const Round& screen) {
    return load_ ? load_->After(screen) : std::nullopt;
  }
  const MatrixStyle& matrix_style() const { return screen_.style(); }
  bool IsRetesting() const { return retesting_; }

  // For a run that ends early: the schedule's pairs from round `first` on were never measured.
  void Abandon(const Schedule& schedule, int first) { pairs_.Abandon(schedule, first); }

  // `heading` names the run. `interruption` says why it has not reached its end, if it has not.
  Results Assess(v1::Report heading, const std::string& interruption) const;
  const Audit& audit() const { return audit_; }
  int rounds() const { return rounds_; }
  // So far. A cause may yet be joined to its symptom, so the larger count is the safe one.
  int fault_count() const { return std::max<int>(faults_.all().size(), audit_.outcome().failures); }

 private:
  const Pattern& pattern() const { return PatternOf(*stage_); }
  bool ProvesEachUplinkBefore(int stage) const;
  WorkloadContext ContextOf(int index);
  void OnPairRetestEnd(const PairRetest& retest, PairRetestQueue::Ending ending);

  bool IsLeftOut(PortId port) const;  // Of the present stage.
  bool FailsQos(PortId port) const;
  bool FailsCheck(HostId host, absl::string_view check) const;

  Step NextCounting();
  bool AwaitsCounting() const;
  Step NextLossTest();

  const Fabric& fabric_;
  const Scope& scope_;
  const Scope whole_scope_;  // Without a retest's focus.
  const v1::Profile& profile_;
  PathCache& paths_;
  const v1::Stage* stage_ = nullptr;
  bool retesting_ = false;
  int rounds_ = 0;
  int stages_begun_ = 0;
  std::vector<Observation> observations_;  // Of the last round.
  std::vector<v1::Outcome> agents_;        // By host.
  Faults faults_;
  HostProblems host_problems_;
  PortTable ports_;
  SwitchReadings switches_;
  Audit audit_;

  PairCoverage pairs_;
  SymptomLog symptoms_;
  Diagnosis diagnosis_;
  PairScreen screen_;
  const uint64_t seed_;
  bool localising_ = false;  // The localiser may have more to ask before the stage goes on.
  FirstContacts contacts_;
  GpuPaths gpu_paths_;
  GpuStage gpu_stage_;
  WorkloadStages workloads_;
  int counted_stage_ = kNone;  // The first that tests uplinks.
  std::optional<CounterTest> counters_;
  std::optional<ReloadTest> reload_;
  LossTest losses_;
  std::optional<RareLossLoad> load_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_JUDGE_H_
