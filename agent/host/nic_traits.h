#ifndef RAILCHECK_AGENT_HOST_NIC_TRAITS_H_
#define RAILCHECK_AGENT_HOST_NIC_TRAITS_H_

#include "agent/host/sysfs.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// Tells the controller what the table of drivers says of a port that has its wires and counters:
// its traits, and the counters that it lacks by design.
void AddNicTraits(const Sysfs& sysfs, v1::PortFacts& port);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_NIC_TRAITS_H_
