#include "controller/stages/nccl_run.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "controller/model/wire.h"
#include "controller/paths/pcie_load.h"
#include "controller/paths/round_builder.h"

namespace railcheck {
std::vector<Connection> RingConnections(const WorkloadContext& context,
                                        const GroupSearch::Hosts& hosts) {
  std::vector<Connection> hops;
  for (size_t i = 0; i < hosts.size(); ++i) {
    const std::vector<PortId> next = RailsOf(context, hosts[(i + 1) % hosts.size()]);
    for (size_t rail = 0; const PortId port : RailsOf(context, hosts[i]))
      hops.push_back(Connect(context.fabric, port, next[rail++], context.seed));
  }
  return hops;
}

double RailCeilingBps(const WorkloadContext& context, const GroupSearch::Hosts& hosts, int gpus) {
  const Fabric& fabric = context.fabric;
  std::vector<Connection> hops = RingConnections(context, hosts);
  PcieLoad pcie(fabric, /*gpu_memory=*/true);
  for (Connection& hop : hops) {
    hop.spread = false;  // NCCL's few queue pairs may all take one member of a bond.
    pcie.Add(hop.src, hop.dst, RouteRate(fabric, hop));
  }
  std::vector<double> rails(hops.size() / hosts.size(), std::numeric_limits<double>::infinity());
  for (size_t i = 0; i < hops.size(); ++i) {
    double& rail = rails[i % rails.size()];
    rail = std::min(rail, RouteRate(fabric, hops[i]) * pcie.ShareOf(hops[i].src, hops[i].dst));
  }
  // Its channels share the load equally.
  return std::ranges::min(rails) * std::min<int>(gpus, static_cast<int>(rails.size())) *
         PayloadShare({context.stage.probe().mtu()});
}

std::optional<std::vector<int>> UnusedRails(const WorkloadContext& context, HostId host, int gpus,
                                            const std::map<PortId, double>& sent_bytes,
                                            uint64_t size) {
  constexpr double kLeastShareOfBusiest = 0.05;
  const std::vector<PortId> ports = RailsOf(context, host);
  double busiest = 0;
  for (const PortId port : ports) {
    if (!sent_bytes.contains(port)) return std::nullopt;
    busiest = std::max(busiest, sent_bytes.at(port));
  }
  if (busiest * ports.size() < size) return std::nullopt;
  std::vector<int> unused;
  for (const PortId port : ports) {
    if (sent_bytes.at(port) < kLeastShareOfBusiest * busiest)
      unused.push_back(context.fabric.port(port).rail);
  }
  if (std::ssize(ports) - std::ssize(unused) >= gpus) unused.clear();
  return unused;
}

HostDefect DefectOfRun(const NcclRun& run) {
  const auto defect = [&](const char* kind, const char* problem, const char* action) {
    return HostDefect{kind, {.problem = problem, .action = action, .evidence = run.evidence}};
  };
  constexpr char kMendStall[] =
      "Check that the hosts reach each other by TCP on the interface of NCCL_SOCKET_IFNAME, their "
      "routes on every rail, and the kernel log.";
  switch (run.ending) {
    case v1::HostTestResult::ENDING_CORRUPT:
      return defect(
          "nccl_corruption", "collectives between hosts give wrong values",
          "Keep jobs off these hosts, and run the makers' diagnostics on their GPUs and NICs.");
    case v1::HostTestResult::ENDING_FAILED:
      return defect("nccl_failed", "collectives between hosts fail", kMendStall);
    case v1::HostTestResult::ENDING_TIMED_OUT:
      return defect("nccl_hung", "collectives between hosts hang", kMendStall);
    default:
      break;
  }
  if (!run.unused_rails.empty())
    return defect("nccl_unused_rail", "NCCL leaves a rail unused",
                  "Check /etc/nccl.conf and any NCCL_TOPO_FILE, and that each GPU has a NIC on its "
                  "own PCIe switch.");
  HostDefect slow =
      defect("nccl_slow", "collectives between hosts are slow",
             "Run `railcheck run acceptance` if this run did not prove the uplinks and GPU memory. "
             "Then compare BIOS settings, ACS, /etc/nccl.conf and CPU load with a good host's.");
  slow.seen.measures = {{Quantity::kWorkloadShare, run.slow_share}};
  return slow;
}

}  // namespace railcheck
