#ifndef RAILCHECK_AGENT_HOST_PORT_BASICS_H_
#define RAILCHECK_AGENT_HOST_PORT_BASICS_H_

#include <string>
#include <vector>

#include "agent/host/sysfs.h"
#include "agent/verbs/gid.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// A port with what verbs does not know of it: its PCI function, driver, netdev and members.
v1::PortFacts IdentifyPort(const Sysfs& sysfs, const std::string& device, int port);

// Adds the usable entries of the port's GID table.
void AddGids(const Sysfs& sysfs, std::vector<GidEntry> table, v1::PortFacts& facts);

// Adds sysfs's copy of what verbs would say, for a device that cannot be opened.
void AddLinkFromSysfs(const Sysfs& sysfs, v1::PortFacts& facts);

// Both of those, for every port of the devices that match.
std::vector<v1::PortFacts> PortsInSysfs(const Sysfs& sysfs, const std::string& device_glob);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_PORT_BASICS_H_
