#ifndef RAILCHECK_AGENT_HOST_QOS_H_
#define RAILCHECK_AGENT_HOST_QOS_H_

#include <string>

#include "agent/host/kernel.h"
#include "agent/host/sysfs.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// Adds PFC, the trust mode and the DSCP map of a physical netdev.
void AddPriorities(const Sysfs& sysfs, Kernel& kernel, v1::WireFacts& wire);

// Whether the driver says that the NIC's firmware, and not the host, speaks LLDP and DCBX.
bool FirmwareRunsLldp(Kernel& kernel, const std::string& netdev);

// Adds the priorities on which the NIC takes part in congestion control.
void AddCongestionControl(const Sysfs& sysfs, const v1::PortFacts& port, v1::WireFacts& wire);

// Adds the traffic class that NVIDIA's OFED puts in place of every queue pair's, if it is set.
void AddForcedTrafficClass(const Sysfs& sysfs, v1::PortFacts& port);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_QOS_H_
