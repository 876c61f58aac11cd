#ifndef RAILCHECK_CONTROLLER_CHECKS_GPU_HARDWARE_H_
#define RAILCHECK_CONTROLLER_CHECKS_GPU_HARDWARE_H_

#include <algorithm>

#include "absl/strings/match.h"
#include "controller/topology/pcie_links.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck {

// The GB10 of DGX Spark and its kin shares the host's memory, and no NIC can register its own.
inline bool LacksGpuDirectByDesign(const v1::HostFacts& host) {
  constexpr uint32_t kGb10 = 0x2e12;
  return std::ranges::any_of(host.gpus(), [&](const v1::Gpu& gpu) {
    return gpu.vendor() == "NVIDIA" &&
           (gpu.has_device_id() ? gpu.device_id() == kGb10
                                : absl::StrContains(host.model(), "DGX_Spark"));
  });
}

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CHECKS_GPU_HARDWARE_H_
