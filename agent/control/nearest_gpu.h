#ifndef RAILCHECK_AGENT_CONTROL_NEAREST_GPU_H_
#define RAILCHECK_AGENT_CONTROL_NEAREST_GPU_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// A GPU's PCI address, or nothing if sysfs does not place both the port and a GPU.
using GpuChoice = absl::StatusOr<std::optional<std::string>>;

// Whether the GPUs to use are AMD's. NVIDIA's come first, as AMD's may then only drive a display.
bool UsesRocm(const v1::HostFacts& host);

// For each of the audited `ports`, the GPU that shares the nearest PCIe bridge with it (with its
// DMA function, if it has one), or else its NUMA node. Of GPUs that tie, a port gets the one that
// the fewest others have.
std::vector<GpuChoice> NearestGpus(const std::vector<v1::PortFacts*>& ports,
                                   const v1::HostFacts& host);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CONTROL_NEAREST_GPU_H_
