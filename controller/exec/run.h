#ifndef RAILCHECK_CONTROLLER_EXEC_RUN_H_
#define RAILCHECK_CONTROLLER_EXEC_RUN_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "controller/exec/fleet.h"
#include "controller/exec/host_choice.h"
#include "controller/exec/job_detector.h"
#include "controller/exec/outbox.h"
#include "controller/exec/run_executor.h"
#include "controller/exec/run_setting.h"
#include "controller/store/store.h"
#include "railcheck/v1/operator.pb.h"

namespace railcheck {

// One run, from the queue to its report: it waits for agents, chooses among them, surveys them, and
// examines the fabric.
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
  void UncountRestart();

  const std::string& id() const { return heading_.run(); }
  bool ended() const { return phase_ == Phase::kEnded; }
  const v1::Report& report() const { return report_; }  // As it was last stored.
  v1::RunProgress Progress() const;
  bool is_epilog() const { return request_.epilog(); }
  // Whether it may load links beyond the leaves of a few hosts.
  bool is_wide() const { return !is_epilog() && scope_.subject_hosts().size() > 1; }
  const Scope& scope() const { return scope_; }
  bool loads_ports() const { return phase_ >= Phase::kSurveying && !ended(); }
  // Adds hosts to an epilog check that has not chosen its own. Returns whether it could.
  absl::StatusOr<bool> Join(const std::string& hosts);

  // The first call starts the run. Returns when it must be called again at the latest.
  absl::Time Advance();
  void OnAttach(HostId host);
  void OnDetach(HostId host);
  void OnMessage(HostId host, v1::AgentMessage message);

  // Ends the run now, and keeps what was measured.
  void Stop(const char* state, const std::string& reason);

 private:
  enum class Phase : uint8_t {
    kQueued,
    kWaiting,
    kLooking,
    kSurveying,
    kListening,
    kRejoining,
    kExecuting,
    kSettling,
    kLookingAgain,
    kEnded
  };

  Run(const RunSetting& setting, const v1::RunRequest& request, v1::Profile profile, Scope scope,
      uint64_t seed, const SweepTerms& sweep);

  void Begin();
  int AbsentHosts() const;
  bool HasAllAgents();
  bool IsFreePartner(HostId host) const;
  void ChooseHosts();
  absl::Time KeepLookingOut();
  void YieldToJobs();
  void YieldToJobOn(HostId host);
  void CutShort(const char* state, const std::string& reason);
  absl::Time LookAgain();
  void Conclude();
  bool is_surveying() const { return phase_ == Phase::kSurveying || phase_ == Phase::kListening; }
  void BeginSurvey();
  void SendSurvey(HostId host);
  std::vector<HostId> HostsAwaitingLldp() const;
  void BeginExecution();
  absl::Status ResumeExecution(const v1::RunRecord& record);
  void Rejoin();
  absl::Time NoteAlive();
  absl::Time Execute();
  v1::Report MakeReport(const char* state, const std::string& interruption) const;
  void End(const char* state, const std::string& interruption);

  const RunSetting setting_;
  const v1::RunRequest request_;
  const absl::Time must_end_;
  const absl::Time must_stop_;  // Loading, so that there is time to look for jobs again.
  const absl::Duration wait_for_agents_;
  v1::RunRecord record_;                      // Without its fabric. The executor takes it.
  std::optional<v1::Resumption> resumption_;  // Unset if it must not outlive its controller.
  Scope scope_;
  bool tests_frontend_ = false;
  uint64_t soak_us_ = 0;  // Of a retest, as the next is.
  std::optional<PriorRun> prior_;
  v1::Report heading_;
  v1::Report report_;
  RunNumber number_ = 0;
  Phase phase_ = Phase::kQueued;
  const char* last_state_ = kFinished;  // With the next, what it will end as after that look.
  std::string interruption_;
  absl::Time started_;
  absl::Time deadline_;  // Of the phase; while examining, of the next stored report.
  absl::Time lldp_deadline_ = absl::InfiniteFuture();
  absl::Time alive_due_ = absl::InfinitePast();
  std::optional<Outbox> outbox_;
  std::vector<bool> surveyed_;  // By host: it has been sent this run's survey.
  Awaited surveys_;
  JobDetector job_detector_;
  SkippedHosts skipped_;
  std::set<HostId> jobs_;  // The hosts that have, or may have, one.
  std::optional<RunExecutor> executor_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_RUN_H_
