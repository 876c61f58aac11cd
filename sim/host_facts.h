#ifndef RAILCHECK_SIM_HOST_FACTS_H_
#define RAILCHECK_SIM_HOST_FACTS_H_

#include <memory>
#include <string>

#include "railcheck/v1/agent.pb.h"
#include "sim/network.h"
#include "sim/servers/server_facts.h"

namespace railcheck::sim {

// Why a port's probes cannot use GPU memory, or "".
std::string GpuMemoryObstacle(const Network& network, PortId port);

// What the agent's readers find on a host, with its faults as they are so long into the run.
std::shared_ptr<const ServerFacts> ServerFactsOf(const Network& network, HostId host,
                                                 double run_seconds = 0);

v1::HostFacts HostFactsOf(const Network& network, HostId host);

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_HOST_FACTS_H_
