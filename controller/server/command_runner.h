#ifndef RAILCHECK_CONTROLLER_SERVER_COMMAND_RUNNER_H_
#define RAILCHECK_CONTROLLER_SERVER_COMMAND_RUNNER_H_

#include <atomic>
#include <functional>
#include <list>
#include <string>
#include <thread>
#include <vector>

#include "controller/exec/commands.h"

namespace railcheck {

// Runs each command on a thread of its own. Destroying it kills those that are still running.
class CommandRunner final : public Commands {
 public:
  // `post` must call what it is given on the thread that calls Start, or drop it.
  explicit CommandRunner(std::function<void(std::function<void()>)> post)
      : post_(std::move(post)) {}
  ~CommandRunner() override;

  void Start(std::vector<std::string> arguments, Done done) override;

 private:
  const std::function<void(std::function<void()>)> post_;
  std::atomic<bool> stopping_ = false;
  std::list<std::thread> threads_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVER_COMMAND_RUNNER_H_
