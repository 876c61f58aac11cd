#ifndef RAILCHECK_TESTS_SUPPORT_SIMULATED_HOST_H_
#define RAILCHECK_TESTS_SUPPORT_SIMULATED_HOST_H_

#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "agent/control/backend.h"
#include "sim/chance.h"
#include "sim/network.h"
#include "sim/switch_cpus.h"

namespace railcheck {

// What the simulated hosts of one process share: the network, and one thread for all their timers.
class SimulatedWorld {
 public:
  explicit SimulatedWorld(const sim::Network& network)
      : network(network), switches(network), thread_([this] { Loop(); }) {}
  ~SimulatedWorld();

  // Call it with the mutex held. The task runs with it held too.
  void After(double seconds, std::function<void()> task);

  std::mutex mutex;  // For all of this, and all ports.
  const sim::Network& network;
  sim::SwitchCpus switches;
  sim::Chance chance{1};

 private:
  void Loop();

  std::multimap<std::chrono::steady_clock::time_point, std::function<void()>> timers_;
  std::condition_variable changed_;
  bool ending_ = false;
  std::thread thread_;
};

// The simulator's NICs under an agent's real control code, in real time. Each port works out its
// own flows, so hosts may be in different processes. Flows of different ports do not contend, and
// there are no workloads.
class SimulatedHost final : public agent::HostBackend {
 public:
  SimulatedHost(SimulatedWorld& world, HostId host) : world_(world), host_(host) {}

  std::vector<v1::PortFacts> ListPorts() override;
  v1::HostFacts Audit(const std::vector<v1::PortFacts*>& ports,
                      const std::string& controller) override;
  agent::OpenedPort Open(const v1::PortFacts& port, uint32_t rail) override;

 private:
  SimulatedWorld& world_;
  const HostId host_;
};

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_SUPPORT_SIMULATED_HOST_H_
