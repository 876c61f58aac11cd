#ifndef RAILCHECK_AGENT_CONTROL_PROBE_SESSIONS_H_
#define RAILCHECK_AGENT_CONTROL_PROBE_SESSIONS_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <random>

#include "agent/control/mailbox.h"
#include "agent/control/task_queue.h"
#include "agent/control/watch_ports.h"
#include "agent/probe/session_end.h"

namespace railcheck::agent {

// The watch's sessions, each from its order to its end. The packet thread calls it, and no call
// blocks: what is slow happens on other threads, and comes back through the mailbox.
class ProbeSessions {
 public:
  using Time = std::chrono::steady_clock::time_point;

  // All three outlive this. `on_news` is called when a session is ready, connected or failed.
  ProbeSessions(const WatchPorts& ports, TaskQueue& setup, Mailbox& mailbox,
                std::function<void()> on_news)
      : ports_(ports), setup_(setup), mailbox_(mailbox), on_news_(std::move(on_news)) {}

  void Follow(const v1::WatchOrder& order, std::chrono::microseconds interval);
  // Fails the sessions whose ports are no longer those of their rails.
  void KeepOnly(const WatchRails& rails);
  // Sends what is due, and returns when the next packet will be.
  Time SendDue(Time now);
  void OnCompletion(const ibv_cq* cq);
  // Drains every session first.
  void Report(v1::WatchReport& report);
  // Lets go of everything. It waits for the connections that are being made.
  void Clear();

 private:
  struct End {
    v1::WatchOrder::Beat order;
    v1::WatchReport::Beat report;
    std::shared_ptr<WatchPort> port;
    std::shared_ptr<Connection> connection;  // From when it is made until it fails.
    std::optional<SessionEnd> packets;       // While that is connected.
    bool has_run = false;
    Time due = Time::max();
  };

  void Create(const std::shared_ptr<End>& end, const v1::Prepare& settings);
  void ConnectWaiting();
  void Connect(const std::shared_ptr<End>& end);
  void Check(End& end, const absl::Status& status);

  const WatchPorts& ports_;
  TaskQueue& setup_;
  Mailbox& mailbox_;
  const std::function<void()> on_news_;
  std::minstd_rand random_{std::random_device{}()};
  std::chrono::microseconds interval_{1};
  std::map<uint32_t, std::shared_ptr<End>> ends_;  // By id.
  // A rail has a thread only while it connects, so that one that waits for ARP delays no other.
  std::map<uint32_t, TaskQueue> connecting_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CONTROL_PROBE_SESSIONS_H_
