#ifndef RAILCHECK_CONTROLLER_RUN_RUN_H_
#define RAILCHECK_CONTROLLER_RUN_RUN_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "controller/run/examination.h"
#include "controller/run/fleet.h"
#include "controller/run/outbox.h"
#include "controller/store/store.h"
#include "railcheck/v1/operator.pb.h"

namespace railcheck {

// What runs are made from. The references outlive them.
struct RunSetting {
  const Fabric& fabric;
  Store& store;
  Fleet& fleet;
  const Clock& clock;
  uint64_t epoch = 0;
  bool simulated = false;
};

// One run, from the queue to its report: it waits for agents, surveys them, and examines the
// fabric.
class Run {
 public:
  // Checks the request, and stores the run as queued.
  static absl::StatusOr<std::unique_ptr<Run>> Create(const RunSetting& setting,
                                                     v1::RunRequest request, uint64_t seed);

  const std::string& id() const { return heading_.run(); }
  bool ended() const { return phase_ == Phase::kEnded; }
  const v1::Report& report() const { return report_; }  // As it was last stored.
  v1::RunProgress Progress() const;

  // The first call starts the run. Returns when it must be called again at the latest.
  absl::Time Advance();
  void OnAttach(HostId host);
  void OnDetach(HostId host);
  void OnMessage(HostId host, v1::AgentMessage message);

  // Ends the run now, and keeps what was measured.
  void Stop(const char* state, const std::string& reason);

 private:
  enum class Phase : uint8_t { kQueued, kWaiting, kSurveying, kListening, kExamining, kEnded };

  Run(const RunSetting& setting, const v1::RunRequest& request, v1::Profile profile, Scope scope,
      uint64_t seed);

  int AbsentHosts() const;
  bool HasAllAgents();
  bool is_surveying() const { return phase_ == Phase::kSurveying || phase_ == Phase::kListening; }
  void SendSurvey(HostId host);
  std::vector<HostId> HostsAwaitingLldp() const;
  void BeginExamination();
  absl::Time Examine();
  v1::Report MakeReport(const char* state, const std::string& interruption) const;
  void End(const char* state, const std::string& interruption);

  const RunSetting setting_;
  const absl::Duration wait_for_agents_;
  v1::RunRecord record_;  // Without its fabric. The examination takes it.
  Scope scope_;
  bool tests_frontend_ = false;
  uint64_t soak_us_ = 0;  // Of a retest, as the next is.
  std::optional<Precedent> precedent_;
  v1::Report heading_;
  v1::Report report_;
  RunNumber number_ = 0;
  Phase phase_ = Phase::kQueued;
  absl::Time started_;
  absl::Time deadline_;  // Of the wait or the survey; later, of the next stored report.
  absl::Time lldp_deadline_ = absl::InfiniteFuture();
  std::optional<Outbox> outbox_;
  std::vector<bool> surveyed_;  // By host: it has been sent this run's survey.
  Awaited surveys_;
  std::optional<Examination> examination_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RUN_RUN_H_
