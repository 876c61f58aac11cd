#ifndef RAILCHECK_CONTROLLER_EXEC_RUN_H_
#define RAILCHECK_CONTROLLER_EXEC_RUN_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "controller/exec/assignment.h"
#include "controller/exec/host_selection.h"
#include "controller/exec/host_survey.h"
#include "controller/exec/outbox.h"
#include "controller/exec/run_checkpoint.h"
#include "controller/exec/run_executor.h"
#include "controller/exec/run_preparation.h"
#include "controller/exec/run_setting.h"
#include "controller/results/combination.h"
#include "controller/store/store.h"
#include "railcheck/v1/operator.pb.h"

namespace railcheck {

// One run, from the queue to its report: it is prepared, and then the executor measures.
class Run {
 public:
  // Checks the request, and stores the run as queued.
  static absl::StatusOr<std::unique_ptr<Run>> Create(const RunSetting& setting,
                                                     v1::RunRequest request, uint64_t seed,
                                                     const SweepTerms& sweep = {});

  // Carries on a run that an earlier controller left. Fails with the reason why it cannot.
  static absl::StatusOr<std::unique_ptr<Run>> Resume(const RunSetting& setting, RunNumber number,
                                                     v1::Resumption resumption, bool is_first);
  // For a controller that resumed it, and then could not start.
  void UncountRestart() {
    if (checkpoint_) checkpoint_->UncountRestart();
  }

  const std::string& id() const { return heading_.run(); }
  bool ended() const { return phase_ == Phase::kEnded; }
  // The last one, once it has ended. Until then, the one that it was queued or carried on with.
  const v1::Report& report() const { return report_; }
  v1::RunProgress Progress() const;
  bool is_epilog() const { return request_.epilog(); }
  // Whether it may load links beyond the leaves of a few hosts.
  bool is_wide() const { return !is_epilog() && !scope().IsOfOneHost(); }
  const Scope& scope() const { return hosts_.scope(); }
  bool loads_ports() const { return HasChosenHosts() && !ended(); }
  // Adds hosts to an epilog check that has not chosen its own. Returns whether it could.
  absl::StatusOr<bool> Join(const std::string& hosts);

  // The first call starts the run. Returns when it must be called again at the latest.
  absl::Time Advance();
  void OnAttach(HostId host);
  void OnDetach(HostId host);
  void OnMessage(HostId host, v1::AgentMessage&& message);

  // Ends the run now, and keeps what was measured.
  void Stop(const char* state, const std::string& reason);
  // Stops all load, and leaves the run to the next controller. Returns false if it cannot.
  bool Suspend();

 private:
  enum class Phase : uint8_t {
    kQueued,
    kPreparing,
    kRejoining,
    kExecuting,
    kSettling,
    kLookingAgain,
    kEnded
  };

  Run(const RunSetting& setting, const v1::RunRequest& request, Assignment assignment,
      uint64_t seed, const SweepTerms& sweep);

  void Number(RunNumber number);
  absl::Status ResumeExecution(const v1::RunRecord& record);
  absl::Status PlanRetestOf(v1::RunRecord& record);
  bool HasChosenHosts() const {
    return preparation_ ? preparation_->has_chosen_hosts() : phase_ != Phase::kQueued;
  }
  void Begin();
  void Prepare();
  void BeginExecution(absl::Time surveyed);
  void ImposeJobsAndHolds();
  absl::Time Rejoin();
  absl::Time Execute();
  absl::Time KeepLookingForJobs();
  void YieldToJobs();
  void YieldToJobOn(HostId host);
  void CutShort(const char* state, const std::string& reason);
  absl::Time LookAgain();
  void Finish();
  v1::Report MakeReport(const char* state, const std::string& interruption) const;
  void End(const char* state, const std::string& interruption);

  const RunSetting setting_;
  const v1::RunRequest request_;
  const absl::Time must_end_;
  const absl::Time must_stop_;  // Loading, so that there is time to look for jobs again.
  v1::RunRecord record_;        // The executor takes it.
  HostSelection hosts_;
  std::optional<PriorRun> prior_;
  v1::Report heading_;
  v1::Report report_;
  int reported_faults_ = 0;
  bool has_rejoined_ = false;   // The agents are back after a restart, or have been given up.
  bool hosts_changed_ = false;  // Since the checkpoint.
  RunNumber number_ = 0;
  Phase phase_ = Phase::kQueued;
  const char* last_state_ = kFinished;  // With the next, what it will end as after that look.
  std::string interruption_;
  absl::Time started_;
  absl::Time deadline_;           // Of the phase; while executing, of the next stored report.
  std::optional<Outbox> outbox_;  // As the next, from when the run has a number.
  std::optional<HostSurvey> survey_;
  std::optional<RunPreparation> preparation_;  // Only in that phase.
  std::optional<RunCheckpoint> checkpoint_;    // Unset if it must not outlive its controller.
  std::optional<RunExecutor> executor_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_RUN_H_
