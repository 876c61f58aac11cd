#ifndef RAILCHECK_AGENT_CONTROL_RUN_GUARD_H_
#define RAILCHECK_AGENT_CONTROL_RUN_GUARD_H_

#include <condition_variable>
#include <mutex>
#include <thread>

#include "agent/control/backend.h"

namespace railcheck::agent {

// Looks for other processes' queue pairs four times a second, and raises the alarm once.
class RunGuard {
 public:
  RunGuard(HostBackend& host, PortsByRail ports, v1::Guard guard, Reply<v1::Activity> alarm);
  ~RunGuard();

  // Looks now. If there is a job, the alarm has been raised when this returns. Thread-safe.
  void Check();

 private:
  void KeepLooking();
  void CheckLocked();

  HostBackend& host_;
  const PortsByRail ports_;
  const v1::Guard guard_;
  const Reply<v1::Activity> alarm_;
  std::mutex mutex_;
  std::condition_variable ended_;
  bool done_ = false;
  std::thread thread_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CONTROL_RUN_GUARD_H_
