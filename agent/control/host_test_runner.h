#ifndef RAILCHECK_AGENT_CONTROL_HOST_TEST_RUNNER_H_
#define RAILCHECK_AGENT_CONTROL_HOST_TEST_RUNNER_H_

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "agent/control/backend.h"
#include "common/child.h"

namespace railcheck::agent {

// Runs each host test in a child process, which it kills at the test's deadline. The kernel kills
// it if the agent dies, and then takes back its GPU memory and its files. Thread-safe.
class HostTestRunner {
 public:
  // `program` is an agent. This outlives its tests.
  explicit HostTestRunner(std::string program = "/proc/self/exe") : program_(std::move(program)) {}

  std::unique_ptr<RunningHostTest> Start(v1::HostTest test, Reply<v1::HostTestResult> reply);

 private:
  class Test;

  // A child that waits in the kernel, as on a hung mount, outlasts any signal.
  void KeepUntilItEnds(const v1::HostTest& test, std::unique_ptr<Child> child);
  bool IsBlockedByStuckChildren(const v1::HostTest& test);

  const std::string program_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Child>> stuck_in_storage_;
  std::vector<std::unique_ptr<Child>> stuck_in_gpus_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CONTROL_HOST_TEST_RUNNER_H_
