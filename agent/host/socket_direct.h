#ifndef RAILCHECK_AGENT_HOST_SOCKET_DIRECT_H_
#define RAILCHECK_AGENT_HOST_SOCKET_DIRECT_H_

#include <vector>

#include "agent/host/sysfs.h"
#include "railcheck/v1/agent.pb.h"

// With Socket Direct, one physical port is two RDMA devices, each behind its own PCIe link.
namespace railcheck::agent {

// Makes one port of each such pair. The second goes into `other_functions` of the first, which is
// the one with a netdev, or else with the lower PCI address.
std::vector<v1::PortFacts> JoinSocketDirect(const Sysfs& sysfs, std::vector<v1::PortFacts> ports);

// Adds to an audited port what its other functions have of their own: PCIe links, and the counters
// of their queue pairs. The cable's counters are the same through each, and are not added again.
void AddOtherFunctions(const Sysfs& sysfs, v1::PortFacts& port);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_SOCKET_DIRECT_H_
