#ifndef RAILCHECK_SIM_HOST_FACTS_H_
#define RAILCHECK_SIM_HOST_FACTS_H_

#include "railcheck/v1/agent.pb.h"
#include "sim/network.h"

namespace railcheck::sim {

// What has gone through a port since its run began.
struct PortUse {
  double seconds = 0;
  double sent_bytes = 0;
  double received_bytes = 0;
};

// What an agent's audit would read on a server with one GPU beside each NIC, and optics on every
// port. docs/simulator.md lists the faults that show here.
v1::HostFacts HostFactsOf(const Network& network, HostId host);
void AddAuditFacts(const Network& network, PortId port, const PortUse& use, v1::PortFacts& facts);

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_HOST_FACTS_H_
