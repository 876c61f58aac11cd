#ifndef RAILCHECK_SIM_SERVERS_PCI_TREE_H_
#define RAILCHECK_SIM_SERVERS_PCI_TREE_H_

#include <string>
#include <vector>

#include "agent/host/memory_files.h"
#include "sim/servers/server_state.h"

namespace railcheck::sim {

struct NicFunctions {
  std::vector<std::string> folders;  // Two with Socket Direct.
  std::string dma_address;           // With Data Direct.
};

// Writes a rail's NIC and GPU into sysfs, with the bridges above them. Uncorrectable errors are
// written as 1 where there are any.
NicFunctions WritePciTree(const ServerKind& kind, const NicState& nic, agent::MemoryFiles& files);

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_SERVERS_PCI_TREE_H_
