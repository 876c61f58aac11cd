#ifndef RAILCHECK_SIM_SHARED_PCIE_H_
#define RAILCHECK_SIM_SHARED_PCIE_H_

#include "sim/network.h"

namespace railcheck::sim {

// The directions of the shared PCIe links that a payload crosses. They are numbered as wires,
// after the network's own. With Socket Direct, only a connection in `halves` uses a port's second.
Course PcieCourse(const Network& network, PortId src, PortId dst, bool gpu_memory, bool halves);

// The wire rate that one of them carries.
double PcieWireBps(const Network& network, WireId id);

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_SHARED_PCIE_H_
