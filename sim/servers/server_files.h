#ifndef RAILCHECK_SIM_SERVERS_SERVER_FILES_H_
#define RAILCHECK_SIM_SERVERS_SERVER_FILES_H_

#include <map>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "agent/host/memory_files.h"
#include "sim/servers/drivers.h"
#include "sim/servers/fake_kernel.h"
#include "sim/servers/server_state.h"

namespace railcheck::sim {

inline constexpr char kControllerAddress[] = "192.0.2.1";

// A host as its kernel and drivers show it. A counter that the driver fills holds 1, so a reader
// gives its own unit for it. Any other holds 0.
struct ServerFiles {
  std::shared_ptr<agent::MemoryFiles> files = std::make_shared<agent::MemoryFiles>();
  FakeKernel kernel;
  std::map<std::string, std::string> dma_functions;  // By RDMA device, as libmlx5 would tell.
  absl::flat_hash_map<std::string, DriverCounter>
      counters;  // By the driver's name, without a folder.
};

void WriteServer(const ServerState& state, ServerFiles& server);

// The name of a rail's first RDMA device in those files.
std::string RdmaDeviceOf(int rail);

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_SERVERS_SERVER_FILES_H_
