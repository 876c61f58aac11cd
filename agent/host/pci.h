#ifndef RAILCHECK_AGENT_HOST_PCI_H_
#define RAILCHECK_AGENT_HOST_PCI_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/host/sysfs.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// The folders of the bridges above a PCI function's own, the nearest first.
std::vector<std::filesystem::path> BridgesAbove(const std::filesystem::path& function);

// What reading a bridge's ACS settings takes.
inline constexpr char kAcsPrivilege[] = "CAP_SYS_ADMIN";

// Whether the bridge's ACS sends peer traffic up to the root complex.
absl::StatusOr<bool> ReadAcsRedirect(const Sysfs& sysfs, const std::filesystem::path& bridge);

// Sysfs goes on listing such a function, as it was when it was found.
bool HasFallenOffTheBus(const Sysfs& sysfs, const std::filesystem::path& function);

// Adds the PCIe chain of a port that is hardware, and its physical function if it is a VF.
void AddPcie(const Sysfs& sysfs, v1::PortFacts& port);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_PCI_H_
