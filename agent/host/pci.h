#ifndef RAILCHECK_AGENT_HOST_PCI_H_
#define RAILCHECK_AGENT_HOST_PCI_H_

#include <filesystem>
#include <string>
#include <vector>

#include "agent/host/sysfs.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// The folders of the bridges above a PCI function's own, the nearest first.
std::vector<std::filesystem::path> BridgesAbove(const std::filesystem::path& function);

// Adds the PCIe chain of a port that is hardware, and its physical function if it is a VF.
void AddPcie(const Sysfs& sysfs, v1::PortFacts& port);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_PCI_H_
