#ifndef RAILCHECK_AGENT_CONTROL_LEASE_H_
#define RAILCHECK_AGENT_CONTROL_LEASE_H_

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// Notices that the controller has fallen silent during a run. A controller that is frozen or cut
// off closes no stream, and the probes would go on to the end of their turn.
class Lease {
 public:
  // Leaves time to stop every flow within two seconds.
  static constexpr std::chrono::milliseconds kTerm{1600};

  // `on_expiry` is called at most once, on another thread.
  explicit Lease(std::function<void()> on_expiry) : on_expiry_(std::move(on_expiry)) {}
  ~Lease();

  // Time counts only from Listen to Hear, since an agent that is busy hears nothing.
  void Listen();
  void Hear(const v1::ControllerMessage& message);
  bool expired();

 private:
  void Count();

  const std::function<void()> on_expiry_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool run_is_open_ = false;

  bool listening_ = false;
  bool expired_ = false;
  bool ending_ = false;
  std::chrono::steady_clock::duration silence_{};
  std::chrono::steady_clock::time_point counted_;
  std::thread
      thread_;  // Started by the first pulse: a controller that sends none is not held to them.
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CONTROL_LEASE_H_
