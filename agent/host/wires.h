#ifndef RAILCHECK_AGENT_HOST_WIRES_H_
#define RAILCHECK_AGENT_HOST_WIRES_H_

#include "agent/host/kernel.h"
#include "agent/host/sysfs.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// Adds a wire for each cable of a port that has a netdev, with all of its facts but the module.
void AddWires(const Sysfs& sysfs, Kernel& kernel, v1::PortFacts& port);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_WIRES_H_
