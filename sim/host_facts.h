#ifndef RAILCHECK_SIM_HOST_FACTS_H_
#define RAILCHECK_SIM_HOST_FACTS_H_

#include <string>

#include "railcheck/v1/agent.pb.h"
#include "sim/network.h"
#include "sim/turn.h"

namespace railcheck::sim {

// What has gone through a port since its run began.
struct PortUse {
  double seconds = 0;      // Since its host was surveyed.
  double run_seconds = 0;  // Since the first host was, from when faults that come and go count.
  PortCounters counters;
};

std::string NicAddress(int rail);  // On the PCI bus.
// Why a port's probes cannot use GPU memory, or "".
std::string GpuMemoryObstacle(const Network& network, PortId port);

// What an agent's audit would read on a server with one GPU beside each NIC, and optics on every
// port. docs/simulator.md lists the faults that show here.
v1::HostFacts HostFactsOf(const Network& network, HostId host);
void AddAuditFacts(const Network& network, PortId port, const PortUse& use, v1::PortFacts& facts);

// What all the simulated modules have in common.
void DescribeOptic(v1::Module& module);

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_HOST_FACTS_H_
