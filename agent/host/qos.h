#ifndef RAILCHECK_AGENT_HOST_QOS_H_
#define RAILCHECK_AGENT_HOST_QOS_H_

#include "agent/host/kernel.h"
#include "agent/host/sysfs.h"
#include "railcheck/v1/host.pb.h"

namespace railcheck::agent {

// Adds PFC, the trust mode and the DSCP map of a physical netdev.
void AddPriorities(const Sysfs& sysfs, Kernel& kernel, v1::WireFacts& wire);

// Adds the priorities on which the NIC takes part in congestion control.
void AddCongestionControl(const Sysfs& sysfs, v1::WireFacts& wire);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_QOS_H_
