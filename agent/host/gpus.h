#ifndef RAILCHECK_AGENT_HOST_GPUS_H_
#define RAILCHECK_AGENT_HOST_GPUS_H_

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "agent/host/sysfs.h"
#include "railcheck/v1/host.pb.h"

namespace railcheck::agent {

// In /proc/kallsyms, it shows that the RDMA core takes peer-memory clients.
inline constexpr char kPeerMemorySymbol[] = "ib_register_peer_memory_client";

// Adds the GPUs, and the ways in which a NIC can reach their memory. `nics_take_dma_buf` is called
// only if the GPUs' driver may export one. What is read in part is kept, and is also an Unknown of
// the host: "gpus" if a PCI function may be one more, "acs_redirects" if a bridge may.
void AddGpus(const Sysfs& sysfs, absl::FunctionRef<absl::StatusOr<bool>()> nics_take_dma_buf,
             v1::HostFacts& host);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_GPUS_H_
