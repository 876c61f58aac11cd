#ifndef RAILCHECK_CONTROLLER_SERVER_STATUS_SNAPSHOT_H_
#define RAILCHECK_CONTROLLER_SERVER_STATUS_SNAPSHOT_H_

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "controller/monitor/watch_view.h"
#include "controller/ops/counter_history.h"
#include "controller/ops/fabric_health.h"
#include "controller/topology/fabric.h"
#include "railcheck/v1/operator.pb.h"

namespace railcheck {

// What the event loop has published for other threads to read: who is connected, and how far each
// run is. Readers never wait for the event loop, however busy it is.
class StatusSnapshot {
 public:
  explicit StatusSnapshot(const Fabric& fabric);

  // Adds a host that no fabric file names, unless it is there. Gives kNone if there is no room.
  HostId Enrol(const std::string& name);
  void PostAgent(HostId host, const v1::Hello& hello, const std::string& address,
                 std::optional<absl::Time> certificate_expires);
  void RemoveAgent(HostId host);
  void PostSilence(HostId host, bool silent);
  void PostCertificates(absl::Time expires, absl::Time authority_expires);
  // Returns whether the name is new.
  bool PostRefused(const std::string& name);
  bool PostRefusal(const std::string& name, const absl::Status& why);
  void PostRuns(std::vector<v1::RunProgress> runs);
  // The last few are kept, so that watchers get a verdict even if the store could not take it.
  void PostEnd(v1::RunProgress last);
  void PostDiscovery(const std::string& activity);
  // Takes what FabricManager::Listener::OnUpkeep gives.
  void PostUpkeep(v1::ControllerStatus upkeep);
  void PostHealth(std::shared_ptr<const FabricHealth> fabric_health);
  void PostWatch(std::shared_ptr<const WatchView> view);

  std::shared_ptr<const FabricHealth> fabric_health() const;
  std::shared_ptr<const WatchView> watch() const;  // Null if it is off.
  CounterPeriods counter_periods() const;

  v1::ControllerStatus Status() const;

  // The run's progress, once anything was posted since `seen` or the timeout has passed. Nothing
  // if the run ended long ago.
  std::optional<v1::RunProgress> AwaitProgress(const std::string& run, uint64_t& seen,
                                               absl::Duration timeout) const;

 private:
  CounterHistory history_;  // Only PostWatch uses it, from the event loop and without the lock.
  mutable absl::Mutex mutex_;
  v1::ControllerStatus status_;  // Its agents are in the order of their ids.
  std::map<std::string, HostId> enrolled_;
  std::deque<v1::RunProgress> ended_;
  v1::ControllerStatus upkeep_;
  std::shared_ptr<const FabricHealth> health_;
  std::shared_ptr<const WatchView> watch_;
  CounterPeriods counter_periods_;
  uint64_t edition_ = 1;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVER_STATUS_SNAPSHOT_H_
