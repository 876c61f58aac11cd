#ifndef RAILCHECK_AGENT_CONTROL_TASK_QUEUE_H_
#define RAILCHECK_AGENT_CONTROL_TASK_QUEUE_H_

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

namespace railcheck::agent {

// A thread that runs tasks in the order in which they were posted.
class TaskQueue {
 public:
  TaskQueue() : thread_([this] { Run(); }) {}
  ~TaskQueue() { Finish(); }

  // Thread-safe.
  void Post(std::function<void()> task);
  // Posts it at that time, unless the queue has finished by then.
  void PostAt(std::chrono::steady_clock::time_point time, std::function<void()> task);
  // Runs what is queued, and what that posts, and ends the thread.
  void Finish();

 private:
  void Run();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> tasks_;
  std::multimap<std::chrono::steady_clock::time_point, std::function<void()>> timed_;
  bool finishing_ = false;
  std::thread thread_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CONTROL_TASK_QUEUE_H_
