#ifndef RAILCHECK_AGENT_CONTROL_DISPATCHER_H_
#define RAILCHECK_AGENT_CONTROL_DISPATCHER_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "agent/control/backend.h"
#include "agent/control/controller_clock.h"
#include "agent/control/run_guard.h"
#include "agent/control/task_queue.h"
#include "agent/control/upkeep.h"

namespace railcheck::agent {

// Carries out the controller's messages for the life of one stream: splits each order among the
// ports, merges their answers, and drops what is stale. One thread calls it.
class Dispatcher {
 public:
  // `send` is called on several threads, must not block, and is not called after destruction.
  Dispatcher(HostBackend& host, Reply<v1::AgentMessage> send);
  ~Dispatcher();

  v1::AgentMessage Hello(const std::string& host_name);
  // The IP address at the other end of the stream, for the surveys and the watch to come.
  void set_controller(std::string address) { controller_ = std::move(address); }
  // Blocks only to audit and open a run's ports, and to free them.
  void Handle(const v1::ControllerMessage& message);

 private:
  // The port that has an end, or why none has.
  using Route = absl::StatusOr<PortBackend*>;

  struct Run {
    uint64_t epoch = 0;
    uint64_t id = 0;
    std::atomic<bool> ended = false;
    std::map<uint32_t, std::map<uint32_t, Route>> routes;  // By round and connection.
    std::map<uint32_t, OpenedPort> rails;
    OpenedPort frontend{nullptr, absl::NotFoundError("the frontend was not surveyed")};
    v1::Survey survey;
    std::optional<RunGuard> guard;
    std::unique_ptr<RunningHostTest> host_test;
    std::optional<TaskQueue> rereads;  // So that a slow reading delays no round.
    std::optional<TaskQueue> reports;  // So that the guard's look delays no turn of a timetable.
  };

  void Survey(const v1::ControllerMessage& message);
  v1::Surveyed::Rail OpenFrontend();
  void Reread();
  void Prepare(const v1::Prepare& order, Reply<v1::Prepared> reply);
  void Connect(const v1::Connect& order, Reply<v1::Connected> reply);
  void Start(const v1::Start& order, Reply<v1::TurnReport> reply);
  void Follow(const v1::Timetable& timetable);
  void Trace(const v1::TraceOrder& order);
  void StartHostTest(v1::HostTest test);
  void Stop(uint32_t round);
  void Release(uint32_t round);
  void EndRun();

  Route RouteToFrontend() const;
  Route RouteToRail(uint32_t rail) const;
  Route RouteToConnection(uint32_t round, uint32_t connection) const;
  // These send an answer of the current run; the second in the field that `field` selects.
  Reply<v1::AgentMessage> ReplyInRun();
  template <typename Answer>
  Reply<Answer> ReplyIn(Answer* (v1::AgentMessage::*field)());

  HostBackend& host_;
  const Reply<v1::AgentMessage> send_;
  std::string controller_;
  ControllerClock clock_;
  Upkeep upkeep_;
  std::unique_ptr<Run> run_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CONTROL_DISPATCHER_H_
