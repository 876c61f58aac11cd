#ifndef RAILCHECK_AGENT_PROBE_WORKER_H_
#define RAILCHECK_AGENT_PROBE_WORKER_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "agent/probe/flow.h"
#include "agent/verbs/device.h"
#include "agent/verbs/doorbell.h"

namespace railcheck::agent {

// The flows that one Start gives to one port. The callbacks run on the worker, and must be quick.
struct WorkerTurn {
  uint32_t round = 0;
  std::vector<Flow*> flows;    // They stay alive until `on_done` is called.
  Ticks interim_interval = 0;  // 0: no interim reports.
  std::function<void(std::vector<v1::FlowResult>)> on_interim;
  std::function<void()> on_done;
};

// A port's measuring thread. It steps every flow in turn, spins while any of them wants it to, and
// otherwise sleeps. Other threads reach it through a mailbox that costs its loop one atomic load.
class Worker {
 public:
  // `on_start` is the first thing that the thread runs.
  Worker(Device& device, Doorbell doorbell, std::function<void()> on_start);
  ~Worker() { Quit(); }

  void Run(WorkerTurn turn);
  // The round's flows stop posting, drain and end.
  void Stop(uint32_t round);
  // The round's turns end at once, with their requests still in flight.
  void Abandon(uint32_t round);
  // Makes sleeping flows look at their connections again.
  void Wake() { doorbell_.Ring(); }
  // Ends the thread. No callback runs after this returns.
  void Quit();

 private:
  struct RunningTurn {
    WorkerTurn turn;
    std::vector<Flow*> active;
    Ticks next_interim = kNever;
  };

  void Send(std::function<void()> letter);
  void ReadMail();
  void Loop();
  static bool StepTurn(RunningTurn& running);
  void RetireFinishedTurns();
  void Sleep();

  Device& device_;
  const Doorbell doorbell_;
  std::mutex mail_mutex_;
  std::vector<std::function<void()>> mail_;
  std::atomic<bool> has_mail_ = false;

  // Only the thread touches these.
  std::vector<RunningTurn> turns_;
  bool quit_ = false;

  std::thread thread_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_PROBE_WORKER_H_
