#include "sim/servers/server_facts.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "agent/host/audit.h"
#include "agent/host/port_basics.h"
#include "agent/host/socket_direct.h"
#include "sim/servers/server_files.h"

namespace railcheck::sim {
namespace {

// With what only libibverbs and the table of routes would tell.
std::vector<v1::PortFacts> ListServerPorts(const ServerState& state, const ServerFiles& server,
                                           const agent::Sysfs& sysfs) {
  std::vector<v1::PortFacts> found = agent::PortsInSysfs(sysfs, "*");
  for (v1::PortFacts& port : found) {
    port.set_active_mtu(4096);
    port.set_default_route(false);
    if (server.dma_functions.contains(port.device()))
      port.mutable_dma_function()->set_address(server.dma_functions.at(port.device()));
  }
  found = agent::JoinSocketDirect(sysfs, std::move(found));
  std::vector<v1::PortFacts> ports;
  ports.reserve(state.nics.size());
  for (const NicState& nic : state.nics) {
    const auto port = std::ranges::find_if(
        found, [&](const v1::PortFacts& one) { return one.device() == RdmaDeviceOf(nic.rail); });
    ports.push_back(found.at(port - found.begin()));
  }
  return ports;
}

ServerFacts RunReaders(const ServerState& state) {
  constexpr uint64_t kLowMemlock = 64 << 20;
  ServerFiles server;
  WriteServer(state, server);
  const agent::Sysfs sysfs(server.files);
  ServerFacts facts;
  facts.listed = facts.audited = ListServerPorts(state, server, sysfs);
  std::vector<v1::PortFacts*> ports;
  ports.reserve(facts.audited.size());
  for (v1::PortFacts& port : facts.audited) ports.push_back(&port);

  std::optional<uint64_t> memlock;
  if (state.Has(Fault::Kind::kLowMemlock)) memlock = kLowMemlock;
  agent::AuditSources sources{sysfs, server.kernel, kControllerAddress, "50.0", memlock};
  sources.nics_take_dma_buf = [] { return absl::StatusOr<bool>(true); };
  // Neither the real clock nor a busy machine may change a simulated run.
  sources.module_time = std::chrono::hours(1);
  sources.wait = [&facts](std::chrono::milliseconds time) { facts.waited += time; };
  facts.host = agent::AuditHost(sources, ports);
  facts.counters = std::move(server.counters);
  return facts;
}

}  // namespace

std::shared_ptr<const ServerFacts> ReadServer(const ServerState& state) {
  constexpr size_t kMostStates = 256;
  struct Known {
    std::mutex mutex;
    std::map<ServerState, std::shared_ptr<const ServerFacts>> facts;
  };
  static Known* const known = new Known();
  std::unique_lock lock(known->mutex);
  if (const auto found = known->facts.find(state); found != known->facts.end())
    return found->second;
  lock.unlock();
  auto facts = std::make_shared<const ServerFacts>(RunReaders(state));
  lock.lock();
  if (known->facts.size() >= kMostStates) known->facts.clear();
  known->facts.emplace(state, facts);
  return facts;
}

}  // namespace railcheck::sim
