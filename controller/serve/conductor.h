#ifndef RAILCHECK_CONTROLLER_SERVE_CONDUCTOR_H_
#define RAILCHECK_CONTROLLER_SERVE_CONDUCTOR_H_

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "controller/discover/discovery.h"
#include "controller/run/fleet.h"
#include "controller/run/run_queue.h"
#include "controller/serve/bulletin.h"

namespace railcheck {

// The controller's end of one agent's stream. Neither call blocks.
class AgentStream {
 public:
  virtual ~AgentStream() = default;
  virtual void Send(v1::ControllerMessage message) = 0;
  virtual void Close(const absl::Status& why) = 0;
};

// Where the conductor leaves a discovery's news for the one who asked for it.
struct DiscoveryWatch {
  absl::Mutex mutex;
  std::string activity;
  std::optional<absl::StatusOr<v1::Discovered>> result;
};

// The one thread on which runs and discoveries advance. Any thread may call it; what it is told is
// queued, so the runs need no locks.
class Conductor : private Fleet, private Clock {
 public:
  // `on_end` is called on the conductor's thread, before anybody is told that the run has ended.
  Conductor(const Fabric& fabric, Store& store, Bulletin& bulletin, std::function<void()> on_end);
  ~Conductor() override;

  // A host's newest stream replaces any other, which may belong to an agent that died unnoticed.
  void Attach(HostId host, const std::shared_ptr<AgentStream>& stream, v1::Hello hello,
              std::string address);
  void Detach(HostId host, std::shared_ptr<AgentStream> stream);
  void Deliver(HostId host, std::shared_ptr<AgentStream> stream, v1::AgentMessage message);

  absl::StatusOr<v1::RunSummary> Submit(const v1::RunRequest& request);
  absl::StatusOr<v1::RunSummary> Cancel(const std::string& id);

  // A survey ends an agent's run, so this is refused during one, and runs wait until it has ended.
  std::shared_ptr<DiscoveryWatch> Discover(const v1::DiscoverRequest& request);
  void CancelDiscovery(std::shared_ptr<DiscoveryWatch> watch);

  // Ends every run as interrupted, and closes every stream.
  void Shutdown();

 private:
  using Task = std::function<void()>;

  struct Agent {
    std::shared_ptr<AgentStream> stream;
    v1::Hello hello;
  };

  bool IsConnected(HostId host) const override { return agents_[host].stream != nullptr; }
  void Send(HostId host, v1::ControllerMessage message) override;
  absl::Time Now() const override;
  absl::Time TimeOfDay() const override { return absl::Now(); }

  // Returns false after Shutdown.
  bool Post(Task task);
  absl::StatusOr<v1::RunSummary> Ask(
      const std::function<absl::StatusOr<v1::RunSummary>()>& question);
  void Drop(HostId host, const absl::Status& why);
  absl::Status BeginDiscovery(const v1::DiscoverRequest& request);
  absl::Time Advance();
  void Loop();

  const Fabric& fabric_;
  Bulletin& bulletin_;
  const uint64_t epoch_;
  std::vector<Agent> agents_;  // By host. Without a fabric file it grows as they come.
  std::random_device seeds_;
  RunQueue runs_;
  uint64_t discoveries_ = 0;
  std::unique_ptr<Discovery> discovery_;
  std::shared_ptr<DiscoveryWatch> watch_;

  absl::Mutex mutex_;
  std::vector<Task> tasks_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVE_CONDUCTOR_H_
