#ifndef RAILCHECK_CONTROLLER_TOPOLOGY_SLURM_FILE_H_
#define RAILCHECK_CONTROLLER_TOPOLOGY_SLURM_FILE_H_

#include <string>

#include "controller/topology/checked_cabling.h"

namespace railcheck {

// A topology.conf for Slurm's topology/tree. A host is on several leaves, and Slurm wants a tree,
// so its leaf switches are blocks: hosts that share all their leaves. Blocks that are joined by the
// same switches of the next tier form a pod, and one switch joins everything.
std::string SlurmFile(const CheckedCabling& cabling);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_TOPOLOGY_SLURM_FILE_H_
