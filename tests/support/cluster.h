#ifndef RAILCHECK_TESTS_SUPPORT_CLUSTER_H_
#define RAILCHECK_TESTS_SUPPORT_CLUSTER_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "controller/ops/fabric_manager.h"
#include "sim/agents.h"

namespace railcheck {

inline bool StartsProbes(const v1::ControllerMessage& order) {
  return order.has_start() || order.has_timetable();
}

// A controller's manager on a simulated fabric, in virtual time. Faults may come and go, and the
// controller may be restarted on the same store.
class Cluster final : private Fleet,
                      private Clock,
                      private Commands,
                      private SwitchReader,
                      private FabricManager::Listener {
 public:
  // `start` is in RFC 3339. An empty `state_dir` gives a temporary store.
  explicit Cluster(const v1::FabricSpec& spec, const std::string& start = "2027-01-04T00:00:00Z",
                   const std::string& state_dir = "");

  // Replaces all faults with these, written as in ScenarioOf.
  void SetFaults(const std::string& faults);
  // The controller is killed, and another starts after `down`.
  void Restart(absl::Duration down = absl::ZeroDuration());
  void SetClock(absl::Duration by) { offset_ += by; }
  absl::Time time_of_day() const { return TimeOfDay(); }

  void Pass(absl::Duration time) {
    Until([] { return false; }, time);
  }
  // How long it took, or for ever if `limit` was not enough.
  absl::Duration Until(const std::function<bool()>& condition, absl::Duration limit);
  // Waits for one more run to end, for up to eight days.
  v1::Report NextReport();
  v1::Report Run(const v1::RunRequest& request);

  // As "SEVERITY KIND PART".
  std::vector<std::string> Open() const;
  const v1::HostHealth& Health(const std::string& host) const {
    return fabric_health->hosts.at(fabric.FindHost(host));
  }
  void Hold(const std::string& hosts, bool held);
  uint64_t watch_packets() const { return agents_->watchers().packets(); }
  int traces_at_nics() const { return agents_->traces_at_nics(); }

  sim::SwitchKind switches;  // From the next SetFaults on.
  const Fabric fabric;
  const std::unique_ptr<Store> store;
  std::optional<FabricManager> manager;
  std::vector<v1::Report> reports;
  std::shared_ptr<const FabricHealth> fabric_health;
  std::shared_ptr<const WatchView> view;
  v1::ControllerStatus status;
  std::vector<std::string> commands;  // Those that were run, with their words joined by '|'.
  std::function<absl::StatusOr<std::string>(const std::string& command)> on_command =
      [](const std::string&) { return ""; };
  bool commands_hang = false;  // Those that are started never end.
  std::function<void(HostId, const v1::ControllerMessage&)> on_order;
  std::function<void(HostId, v1::AgentMessage&)> on_answer;

 private:
  bool IsConnected(HostId host) const override { return attached_[host]; }
  void Send(HostId host, v1::ControllerMessage message) override;
  std::future<v1::SwitchReading> Read(const SwitchOrder& order) override {
    return agents_->switch_counters().Read(order, now_);
  }
  absl::Time Now() const override { return now_; }
  absl::Time TimeOfDay() const override { return now_ + offset_; }
  void Start(std::vector<std::string> arguments, Done done) override;
  void OnRunEnd(v1::RunProgress last) override { reports.push_back(last.report()); }
  void OnHealth(std::shared_ptr<const FabricHealth> latest) override {
    fabric_health = std::move(latest);
  }
  void OnWatch(std::shared_ptr<const WatchView> latest) override { view = std::move(latest); }
  void OnUpkeep(v1::ControllerStatus latest) override { status = std::move(latest); }
  void Attach();

  absl::Time now_;
  absl::Duration offset_;
  uint64_t epoch_ = 0;
  std::optional<sim::Network> network_;
  std::optional<sim::Agents> agents_;
  std::vector<bool> attached_;
  std::vector<std::function<void()>> endings_;  // Of commands.
};

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_SUPPORT_CLUSTER_H_
