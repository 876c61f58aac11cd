#ifndef RAILCHECK_SIM_SHARED_PCIE_H_
#define RAILCHECK_SIM_SHARED_PCIE_H_

#include "railcheck/v1/agent.pb.h"
#include "sim/network.h"

namespace railcheck::sim {

// The directions of the shared PCIe links that a payload crosses. They are numbered as wires,
// after the network's own. With Socket Direct, only a connection in `halves` uses a port's second.
Course PcieCourse(const Network& network, PortId src, PortId dst, bool gpu_memory, bool halves);

// The wire rate that one of them carries.
double PcieWireBps(const Network& network, WireId id);

// Joins the PCIe trees of the rails that share a link, in facts that give each a tree of its own.
void JoinPcieTrees(const Network& network, v1::Surveyed& survey);

// With Socket Direct, halves each port's links, and gives it a second function in another tree.
void AddSecondFunctions(const Network& network, v1::Surveyed& survey);

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_SHARED_PCIE_H_
