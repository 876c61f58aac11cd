#include "agent/control/task_queue.h"

#include <utility>

namespace railcheck::agent {

void TaskQueue::Post(std::function<void()> task) {
  {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
  }
  changed_.notify_one();
}

void TaskQueue::PostAt(std::chrono::steady_clock::time_point time, std::function<void()> task) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto added = timed_.emplace(time, std::move(task)); added != timed_.begin()) return;
  }
  changed_.notify_one();
}

void TaskQueue::Finish() {
  {
    const std::lock_guard lock(mutex_);
    finishing_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void TaskQueue::Run() {
  while (true) {
    std::function<void()> task;
    {
      std::unique_lock lock(mutex_);
      while (!finishing_ && tasks_.empty()) {
        if (timed_.empty()) {
          changed_.wait(lock);
        } else if (const auto due = timed_.begin()->first; due > std::chrono::steady_clock::now()) {
          changed_.wait_until(lock, due);
        } else {
          tasks_.push_back(std::move(timed_.extract(timed_.begin()).mapped()));
        }
      }
      if (tasks_.empty()) return;
      task = std::move(tasks_.front());
      tasks_.pop_front();
    }
    task();
  }
}

}  // namespace railcheck::agent
