#ifndef RAILCHECK_CONTROLLER_TOPOLOGY_PCIE_LINKS_H_
#define RAILCHECK_CONTROLLER_TOPOLOGY_PCIE_LINKS_H_

#include <map>
#include <vector>

#include "controller/model/ids.h"
#include "railcheck/v1/agent.pb.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

int PcieGeneration(double gts);

inline bool HasKnownLink(const v1::PciDevice& device) {
  return device.width() > 0 && device.speed_gts() > 0;
}

// Each way, before the overhead of PCIe's packets.
double PcieBps(const v1::PciDevice& device);

// The known links from a function up to the root, the nearest first. Each has the address of its
// upper end, and as its maxima what both ends can do.
std::vector<v1::PciDevice> PcieLinksAbove(const v1::PciDevice& function);

// The port's PCI functions: two with Socket Direct, and otherwise one.
std::vector<const v1::PciDevice*> PciFunctionsOf(const v1::PortFacts& port);

// Whether a load goes half through each of two functions. It does not if the second has no address,
// and the first is known to be enough for `rate_bps`.
bool IsLoadedInHalves(const v1::PortFacts& port, double rate_bps);

// The PCI function through which the port reaches GPU memory.
inline const v1::PciDevice& GpuSideOf(const v1::PortFacts& port) {
  return port.dma_function().bridges().empty() ? port.pcie() : port.dma_function();
}

// Where traffic between a function and a GPU turns: an index into the function's bridges, or kNone.
int TurningBridge(const v1::PciDevice& function, const v1::Gpu& gpu);

// The GPUs that meet the function lowest in its tree. None if no GPU is in it.
std::vector<const v1::Gpu*> GpusBeside(const v1::PciDevice& function, const v1::HostFacts& host);

// A PCIe link that several ports share, and that cannot be relied on to carry them all.
struct SharedPcie {
  std::vector<PortId> ports;
  std::map<PortId, double> weights;  // The share of each port's traffic that crosses it.
  v1::PciDevice link;                // Without an address if only the fabric file tells of it.
  double rate_bps = 0;               // The wire rate that its ports must reach together, each way.
  bool gpus_bypass = false;          // Its ports reach their GPUs without crossing it.

  bool Limits(bool gpu_memory) const { return !gpu_memory || !gpus_bypass; }
};

// Of one host, whose ports are numbered from `first_port`. `expect.shared_pcie` speaks only for
// ports that do not show their links.
std::vector<SharedPcie> FindSharedPcie(const v1::HostSpec& host, PortId first_port,
                                       const v1::Surveyed& survey, const v1::Expectations& expect);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_TOPOLOGY_PCIE_LINKS_H_
