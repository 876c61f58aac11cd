#ifndef RAILCHECK_AGENT_HOST_PCI_H_
#define RAILCHECK_AGENT_HOST_PCI_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/host/sysfs.h"
#include "agent/host/unknowns.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// The folders of the bridges above a PCI function's own, the nearest first.
std::vector<std::filesystem::path> BridgesAbove(const std::filesystem::path& function);

// A function with its link and errors, and the bridges above it with their ACS too. In a guest the
// bridges are the hypervisor's inventions, and have only addresses.
v1::PciDevice ReadPciPath(const Sysfs& sysfs, const std::filesystem::path& function,
                          Unknowns& unknowns);

// Sysfs goes on listing such a function, as it was when it was found.
bool HasFallenOffTheBus(const Sysfs& sysfs, const std::filesystem::path& function);

// Adds the PCIe chain of a port that is hardware, its physical function if it is a VF, and the
// chain of its DMA function if it names one.
void AddPcie(const Sysfs& sysfs, v1::PortFacts& port);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_PCI_H_
