#ifndef RAILCHECK_CONTROLLER_SERVER_EVENT_LOOP_H_
#define RAILCHECK_CONTROLLER_SERVER_EVENT_LOOP_H_

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "controller/discover/discovery.h"
#include "controller/exec/fleet.h"
#include "controller/ops/fabric_manager.h"
#include "controller/server/command_runner.h"
#include "controller/server/status_snapshot.h"
#include "controller/switches/network_reader.h"

namespace railcheck {

// The controller's end of one agent's stream. Neither call blocks.
class AgentStream {
 public:
  virtual ~AgentStream() = default;
  virtual void Send(v1::ControllerMessage message) = 0;
  virtual void Close(const absl::Status& why) = 0;
  virtual std::optional<absl::Time> CertificateExpiry() const = 0;
};

// Where the event loop leaves a discovery's news for the one who asked for it.
struct DiscoveryWatch {
  absl::Mutex mutex;
  std::string activity;
  std::optional<absl::StatusOr<v1::Discovered>> result;
};

// The one thread on which runs and discoveries advance. Any thread may call it; what it is told is
// queued, so the runs need no locks.
class EventLoop : private Fleet, private Clock, private FabricManager::Listener {
 public:
  // `on_news` is called when the status snapshot has a new health, before anybody is told that a
  // run has ended.
  EventLoop(const Fabric& fabric, Store& store, StatusSnapshot& snapshot,
            std::function<void()> on_news);
  ~EventLoop() override;

  // Reads what an earlier controller left. Call it first.
  absl::Status Load();
  // Until then it only queues what it is told, so that a controller that cannot start uses up no
  // sweep.
  void Start();

  // Closes the stream if the host has another.
  void Attach(HostId host, const std::shared_ptr<AgentStream>& stream, v1::Hello hello,
              std::string address);
  void Detach(HostId host, std::shared_ptr<AgentStream> stream);
  void Deliver(HostId host, std::shared_ptr<AgentStream> stream, v1::AgentMessage message);

  absl::StatusOr<v1::RunSummary> Submit(const v1::RunRequest& request);
  absl::StatusOr<v1::RunSummary> Cancel(const std::string& id);
  absl::StatusOr<v1::HostMarks> SetHold(const v1::HoldRequest& request, bool held);

  // A survey ends an agent's run, so this is refused during one, and runs wait until it has ended.
  std::shared_ptr<DiscoveryWatch> Discover(const v1::DiscoverRequest& request);
  void CancelDiscovery(std::shared_ptr<DiscoveryWatch> watch);

  bool RetireIfIdle();

  // The clock of deadlines and timetables, which must not move when the time of day is set.
  static absl::Time SteadyNow();

  // At most half a second while it is idle. It never waits for the loop.
  absl::Duration SinceLastTurn() const { return Now() - absl::FromUnixNanos(last_turn_ns_); }

  // Closes every stream. Runs end as interrupted with `end_runs`, or if the next controller could
  // not carry them on. Only the first call counts.
  void Shutdown(bool end_runs);

 private:
  using Task = std::function<void()>;

  struct Agent {
    std::shared_ptr<AgentStream> stream;
    v1::Hello hello;
    bool silent = false;
  };

  bool IsConnected(HostId host) const override { return agents_[host].stream != nullptr; }
  void Send(HostId host, v1::ControllerMessage message) override;
  void NoteSilent(HostId host) override;
  absl::Time Now() const override { return SteadyNow(); }
  absl::Time TimeOfDay() const override { return absl::Now(); }
  void OnRunEnd(v1::RunProgress last) override;
  void OnHealth(std::shared_ptr<const FabricHealth> fabric_health) override;
  void OnWatch(std::shared_ptr<const WatchView> view) override {
    snapshot_.PostWatch(std::move(view));
  }
  void OnUpkeep(v1::ControllerStatus status) override { snapshot_.PostUpkeep(std::move(status)); }

  // Returns false after Shutdown.
  bool Post(Task task);
  template <typename Answer>
  absl::StatusOr<Answer> Ask(const std::function<absl::StatusOr<Answer>()>& question);
  absl::Status BeginDiscovery(const v1::DiscoverRequest& request);
  absl::Time Advance();
  void Loop();
  void CloseStreams();

  const Fabric& fabric_;
  StatusSnapshot& snapshot_;
  const uint64_t epoch_;
  std::vector<Agent> agents_;  // By host. Without a fabric file it grows as they come.
  const std::function<void()> on_news_;
  uint64_t discoveries_ = 0;
  bool retired_ = false;
  std::atomic<int64_t> last_turn_ns_ = 0;
  std::unique_ptr<Discovery> discovery_;
  std::shared_ptr<DiscoveryWatch> watch_;

  std::vector<v1::AgentMessage> read_;  // In this turn of the loop.

  absl::Mutex mutex_;
  std::vector<Task> tasks_;
  // Freeing messages is a tenth of a matrix's work, so the next thread that delivers one does it.
  std::vector<v1::AgentMessage> spent_;
  bool stopping_ = false;
  bool ends_runs_ = false;  // Set once, with `stopping_`.
  CommandRunner commands_;  // After the queue, which its threads post to.
  NetworkReader switches_;
  FabricManager manager_;
  std::thread thread_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVER_EVENT_LOOP_H_
