#include "sim/host_facts.h"

#include <algorithm>

namespace railcheck::sim {
namespace {

using Kind = Fault::Kind;

// The other faults show only in the values of counters, or not at all.
constexpr Kind kFaultsInFiles[] = {Kind::kOldFirmware,  Kind::kNarrowPcie, Kind::kPcieErrors,
                                   Kind::kAcs,          Kind::kNoPfc,      Kind::kWrongDscp,
                                   Kind::kNoEcn,        Kind::kDimOptic,   Kind::kNoGpuDirect,
                                   Kind::kSharedSubnet, Kind::kLowMemlock};

bool LacksGpu(const Network& network, PortId id) {
  return id == network.fabric().host(network.fabric().port(id).host).ports.back() &&
         network.Has(id, Kind::kMissingGpu);
}

CableState CableStateOf(const Network& network, PortId id, int member, double run_seconds) {
  const WireId wire = network.SendingWire(id, member);
  const bool overheated = std::ranges::any_of(network.episodes(), [&](const Episode& episode) {
    return episode.kind == Kind::kOverheat && episode.Covers(run_seconds) && episode.IsOn(wire);
  });
  return {.up = !network.wire(wire).down,
          .temperature_c = network.Has(id, Kind::kHotOptic) ? 82
                           : overheated                     ? 73
                                                            : 48};
}

NicState NicStateOf(const Network& network, PortId id, double run_seconds) {
  const Port& port = network.fabric().port(id);
  NicState nic{.rail = port.rail,
               .numa_node = 2 * port.rail / network.fabric().rail_count(),
               .link_bps = port.link_bps,
               .has_gpu = !LacksGpu(network, id)};
  for (int member = 0; member < port.members; ++member)
    nic.cables.push_back(CableStateOf(network, id, member, run_seconds));
  for (const Kind kind : kFaultsInFiles) {
    if (network.Has(id, kind)) nic.Add(kind);
  }
  return nic;
}

}  // namespace

std::string GpuMemoryObstacle(const Network& network, PortId id) {
  if (network.Has(id, Kind::kNoGpuDirect))
    return "the NIC cannot register GPU memory, by dma-buf or by nvidia-peermem";
  return LacksGpu(network, id) ? "there is no GPU beside this NIC" : "";
}

std::shared_ptr<const ServerFacts> ServerFactsOf(const Network& network, HostId host,
                                                 double run_seconds) {
  const v1::Qos& qos = network.fabric().spec().qos();
  const std::vector<PortId>& ports = network.fabric().host(host).ports;
  ServerState state{.kind = network.server(),
                    .dscp = qos.dscp(),
                    .priority = qos.priority(),
                    .lossless = qos.lossless()};
  state.nics.reserve(ports.size());
  for (const PortId id : ports) state.nics.push_back(NicStateOf(network, id, run_seconds));
  return ReadServer(state);
}

v1::HostFacts HostFactsOf(const Network& network, HostId host) {
  return ServerFactsOf(network, host)->host;
}

}  // namespace railcheck::sim
