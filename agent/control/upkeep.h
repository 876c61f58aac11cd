#ifndef RAILCHECK_AGENT_CONTROL_UPKEEP_H_
#define RAILCHECK_AGENT_CONTROL_UPKEEP_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "agent/control/backend.h"
#include "agent/control/task_queue.h"

namespace railcheck::agent {

// Carries out the orders that need no open run, for the life of one stream: looks, and the watch.
// One thread calls it.
class Upkeep {
 public:
  // Both outlive this.
  Upkeep(HostBackend& host, const Reply<v1::AgentMessage>& send) : host_(host), send_(send) {}
  ~Upkeep() { ending_ = true; }

  static bool Concerns(const v1::ControllerMessage& message) {
    return message.has_look() || message.has_watch() || message.has_watch_trace();
  }
  // `controller` is its IP address, or empty.
  void Handle(const v1::ControllerMessage& message, const std::string& controller);

 private:
  void Look(const v1::ControllerMessage& message);
  void Watch(const v1::ControllerMessage& message, const std::string& controller);
  void Trace(const v1::ControllerMessage& message);

  HostBackend& host_;
  const Reply<v1::AgentMessage>& send_;
  std::atomic<bool> ending_ = false;
  std::optional<TaskQueue> looks_;  // Started by the first.
  uint64_t watch_epoch_ = 0;
  absl::StatusOr<std::unique_ptr<WatchBackend>> watch_ =
      absl::NotFoundError("no watch was ordered");
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CONTROL_UPKEEP_H_
