#ifndef RAILCHECK_SIM_SERVERS_SERVER_FACTS_H_
#define RAILCHECK_SIM_SERVERS_SERVER_FACTS_H_

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "railcheck/v1/agent.pb.h"
#include "sim/servers/drivers.h"
#include "sim/servers/server_state.h"

namespace railcheck::sim {

// What the agent's own readers make of a server's files. Names, addresses and serial numbers are
// placeholders. A counter's value is what one count of the driver's adds to it: 0 if it is stuck.
struct ServerFacts {
  v1::HostFacts host;
  std::vector<v1::PortFacts> listed;  // For each NIC, as a Hello has it.
  std::vector<v1::PortFacts> audited;
  absl::flat_hash_map<std::string, DriverCounter> counters;  // Those that move, by their source.
  std::chrono::milliseconds waited{0};  // For fresh counters, before the readers began.
};

// The readers run only for a state that has not been met lately. Thread-safe.
std::shared_ptr<const ServerFacts> ReadServer(const ServerState& state);

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_SERVERS_SERVER_FACTS_H_
