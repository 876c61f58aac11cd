#ifndef RAILCHECK_AGENT_HOST_MODULES_H_
#define RAILCHECK_AGENT_HOST_MODULES_H_

#include <chrono>
#include <vector>

#include "agent/host/kernel.h"
#include "agent/host/sysfs.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// Adds the module of each wire. Each has an equal share of the time until `deadline`, and then
// those that need more have what the others left.
void AddModules(const Sysfs& sysfs, Kernel& kernel, std::chrono::steady_clock::time_point deadline,
                const std::vector<v1::PortFacts*>& ports);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_MODULES_H_
