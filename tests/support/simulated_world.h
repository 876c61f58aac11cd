#ifndef RAILCHECK_TESTS_SUPPORT_SIMULATED_WORLD_H_
#define RAILCHECK_TESTS_SUPPORT_SIMULATED_WORLD_H_

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <ostream>
#include <thread>
#include <utility>
#include <vector>

#include "agent/control/backend.h"
#include "agent/control/task_queue.h"
#include "sim/chance.h"
#include "sim/network.h"
#include "sim/switch_cpus.h"
#include "sim/turn_reports.h"

namespace railcheck {

// What the simulated hosts of one process share: the network, the turns that they play on it, and
// one thread for all their timers. Call all but Play with the mutex held.
class SimulatedWorld {
 public:
  using Time = std::chrono::steady_clock::time_point;

  // One port's part in a turn.
  struct Player {
    std::weak_ptr<const v1::ProbeSettings> settings;  // Gone when its round is released.
    sim::Cast cast;
    std::vector<sim::Attempt> attempts;  // For each role.
    agent::Reply<v1::TurnReport> reply;
    Time began;
    std::pair<uint32_t, uint32_t> turn;  // With its round.
    double seconds = 0;
    double grace_seconds = 0;
    bool meets_others = false;
    bool is_timed = false;
  };

  // `turn_log`, unless it is null, gets a line for each turn that another follows: the round, the
  // seconds for which its probes ran, and the seconds until the next began.
  SimulatedWorld(const sim::Network& network, std::ostream* turn_log);
  ~SimulatedWorld();

  // The task runs with the mutex held.
  void After(double seconds, std::function<void()> task);
  // For work on queue pairs, which must not wait while a turn is worked out. It needs no mutex, and
  // the task runs with `set_up_mutex` held.
  void AfterSetUp(double seconds, std::function<void()> task);
  // It does not wait for the mutex, behind which hundreds of agents would form a queue.
  void Play(const v1::Start& order, Player player);
  const sim::PortCounters& CountersOf(PortId port) const { return counters_[port]; }

  std::mutex mutex;  // Held for every reply that a timer sends.
  std::mutex set_up_mutex;
  const sim::Network& network;
  sim::SwitchCpus switches;
  sim::Chance chance{1};

 private:
  using TurnKey = std::pair<uint32_t, uint32_t>;  // The round, and the turn.
  struct LoggedTurn {
    TurnKey key;
    Time began;
    double seconds = 0;
  };

  void At(Time due, std::function<void()> task);
  void Log(TurnKey key, Time now);
  void Gather(Player player);
  void Admit(std::vector<Player> players);
  void RunTogether(std::vector<Player> players);
  void Loop();

  std::ostream* const turn_log_;
  std::optional<LoggedTurn> latest_;
  std::vector<sim::PortCounters> counters_;

  std::mutex inbox_mutex_;  // For the next four. It may be taken while `mutex` is held.
  std::map<TurnKey, std::vector<Player>> gathering_;
  std::vector<Player> arrivals_;
  std::multimap<Time, std::function<void()>> timers_;
  bool ending_ = false;
  std::condition_variable changed_;
  agent::TaskQueue set_ups_;
  std::thread thread_;
};

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_SUPPORT_SIMULATED_WORLD_H_
