#ifndef RAILCHECK_AGENT_CONTROL_MAILBOX_H_
#define RAILCHECK_AGENT_CONTROL_MAILBOX_H_

#include <functional>
#include <mutex>
#include <utility>
#include <vector>

#include "agent/verbs/doorbell.h"

namespace railcheck::agent {

// Tasks for a thread that waits in poll(2). Thread-safe.
class Mailbox {
 public:
  explicit Mailbox(Doorbell doorbell) : doorbell_(std::move(doorbell)) {}

  int fd() const { return doorbell_.fd(); }

  void Post(std::function<void()> task) {
    const std::lock_guard lock(mutex_);
    if (closed_) return;
    tasks_.push_back(std::move(task));
    doorbell_.Ring();
  }

  std::vector<std::function<void()>> Take() {
    const std::lock_guard lock(mutex_);
    doorbell_.Clear();
    return std::exchange(tasks_, {});
  }

  // Drops the tasks that are waiting, and all that come.
  void Close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    tasks_.clear();
  }

 private:
  const Doorbell doorbell_;
  std::mutex mutex_;
  std::vector<std::function<void()>> tasks_;
  bool closed_ = false;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CONTROL_MAILBOX_H_
