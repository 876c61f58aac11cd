#ifndef RAILCHECK_CONTROLLER_OPS_FABRIC_MANAGER_H_
#define RAILCHECK_CONTROLLER_OPS_FABRIC_MANAGER_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/civil_time.h"
#include "controller/exec/host_reservations.h"
#include "controller/exec/run_queue.h"
#include "controller/monitor/switch_watch.h"
#include "controller/monitor/watch.h"
#include "controller/ops/drainer.h"
#include "controller/ops/fabric_health.h"
#include "controller/ops/sweep_scheduler.h"

namespace railcheck {

// All that a controller does with its fabric: the runs that it is asked for, sweeps, the watch,
// open findings, draining and retention. One thread calls it, and calls Advance after each batch of
// other calls.
class FabricManager {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    // Holds the report. The health that follows from it has been given before.
    virtual void OnRunEnd(v1::RunProgress last) = 0;
    virtual void OnHealth(std::shared_ptr<const FabricHealth> fabric_health) = 0;
    virtual void OnWatch(std::shared_ptr<const WatchView> view) = 0;
    // Holds only the sweeps, the watch, what is held or drained, and the store's
    // problem.
    virtual void OnUpkeep(v1::ControllerStatus status) = 0;
  };

  // The setting needs no reservations. The references must outlive this.
  FabricManager(const RunSetting& setting, Commands& commands, Listener& listener, uint64_t seed);

  // Reads what an earlier controller left. Call it first.
  absl::Status Load();
  void Unload() { runs_.Unload(); }  // For a controller that could not start.

  absl::StatusOr<v1::RunSummary> Submit(const v1::RunRequest& request);
  absl::StatusOr<v1::RunSummary> Cancel(const std::string& id) { return runs_.Cancel(id); }
  absl::StatusOr<v1::HostMarks> SetHold(const v1::HoldRequest& request, bool held);
  void Shutdown() { runs_.Shutdown(); }
  void Suspend() { runs_.Suspend(); }

  void OnAttach(HostId host);
  void OnDetach(HostId host);
  void OnMessage(HostId host, v1::AgentMessage&& message);

  // Runs wait unless `runs_may_go`. Returns when it must be called again at the latest.
  absl::Time Advance(bool runs_may_go = true);

  std::vector<v1::RunProgress> Progress() const { return runs_.Progress(); }

 private:
  void OnHoldsChanged();
  void StartSweeps();
  void OnRunEnd(v1::RunProgress last);
  absl::Time AdvanceWatch();
  absl::Time Prune();
  absl::Time TendStore();
  void SyncWithStore();
  absl::Status LoadFindings();
  void NoteRouting(const v1::Report& report);
  void Enter(const v1::Report& report, absl::Time when);
  void WaiveAndSaveFindings();
  void PublishHealth();
  void PublishUpkeep();

  HostReservations reservations_;
  const RunSetting setting_;
  Listener& listener_;
  const uint64_t seed_;
  uint64_t runs_begun_ = 0;
  RunQueue runs_;
  SweepScheduler scheduler_;
  Drainer drainer_;
  std::optional<Watch> watch_;
  SwitchWatch switch_watch_;
  v1::Routing routing_;  // As far as the watch needs it.
  v1::OpenFindings findings_;
  absl::CivilDay waived_on_;  // Waivers expire with the day.
  std::shared_ptr<const LatestResults> results_;
  std::shared_ptr<const FabricHealth> health_;
  std::shared_ptr<const WatchView> view_;
  absl::Status store_problem_;
  absl::Time recovery_due_ = absl::InfiniteFuture();
  absl::Time view_due_ = absl::InfinitePast();
  absl::Time drain_due_ = absl::InfinitePast();
  absl::Time pruning_due_ = absl::InfinitePast();
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_OPS_FABRIC_MANAGER_H_
