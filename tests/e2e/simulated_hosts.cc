// Runs the agent's real control code for each of some hosts, over simulated NICs, until it is told
// to stop or half an hour has passed. $TURN_LOG names a file for the times of the turns.
//
//   simulated_hosts CONTROLLER FABRIC_FILE FAULTS_FILE HOST_LIST [TLS_DIR]

#include <grpcpp/channel.h>
#include <unistd.h>

#include <cstdlib>
#include <deque>
#include <fstream>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#include "agent/control/controller_link.h"
#include "common/host_list.h"
#include "common/stop_signals.h"
#include "common/transport.h"
#include "controller/config/fabric_file.h"
#include "sim/faults_file.h"
#include "tests/support/many_threads.h"
#include "tests/support/simulated_host.h"

namespace railcheck {

namespace {

constexpr unsigned kLongestLifeSeconds = 1800;

void ServeHosts(const std::string& controller, const sim::Network& network,
                const std::vector<std::string>& names, const std::string& tls_dir) {
  MakeRoomForManyThreads();
  const StopSignals signals;
  alarm(kLongestLifeSeconds);
  const char* const log_path =
      std::getenv("TURN_LOG");  // NOLINT(concurrency-mt-unsafe): no thread has begun.
  std::ofstream log;
  if (log_path != nullptr) log.open(log_path, std::ios::app);
  SimulatedWorld world(network, log.is_open() ? &log : nullptr);
  std::deque<SimulatedHost> hosts;
  std::deque<agent::ControllerLink> links;
  std::vector<std::jthread> threads;
  threads.reserve(names.size());
  for (const std::string& name : names) {
    agent::ControllerLink& link =
        links.emplace_back([&] { return DialController(controller, {.tls_dir = tls_dir}); }, name,
                           hosts.emplace_back(world, network.fabric().FindHost(name)));
    threads.emplace_back([&link] { link.Run(); });
  }
  signals.Wait();
  for (agent::ControllerLink& link : links) link.Shutdown();
}

}  // namespace

}  // namespace railcheck

int main(int argc, char** argv) try {
  if (argc != 5 && argc != 6) return 2;
  const railcheck::Fabric fabric(railcheck::LoadFabricFile(argv[2]).value());
  const railcheck::sim::Network network(fabric,
                                        railcheck::sim::LoadFaultsFile(argv[3], fabric).value(), 1);
  railcheck::ServeHosts(argv[1], network, railcheck::ExpandHostList(argv[4]).value(),
                        argc == 6 ? argv[5] : "");
  return 0;
} catch (const std::exception& error) {
  std::cerr << "simulated_hosts: " << error.what() << "\n";
  return 2;
}
