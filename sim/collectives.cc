// NCCL's rings, on the simulated wires. All the groups that start together share them.

#include "common/collectives.h"

#include <algorithm>
#include <deque>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "controller/model/round.h"
#include "controller/model/wire.h"
#include "sim/fair_share.h"
#include "sim/host_facts.h"
#include "sim/host_tests.h"
#include "sim/turn.h"

namespace railcheck::sim {
namespace {

using NcclFault = Fault::Kind;

constexpr double kRingEfficiency = 0.94;
constexpr double kRingStepSeconds = 4e-6;
constexpr double kSocketBps = 40e9;
constexpr double kThroughHostMemory = 0.55;
constexpr double kResentPackets = 2000;  // For each that is lost.
constexpr uint32_t kFullPacketBytes = 4096 + kHeaderBytes;

// The hosts of one collective, by rank.
struct NcclGroup {
  std::vector<HostTestAnswer> hosts;
  std::vector<const v1::HostTest*> tests;
  std::vector<std::vector<PortId>> rails;  // Those that each host uses.
  size_t first_course = 0;
  size_t end_course = 0;
  int queue_pairs = 1;
};

bool HostHas(const Network& network, HostId host, NcclFault kind) {
  return network.HostTestFault(Part::Host(host), kind).has_value();
}

bool UsesGpuDirect(const Network& network, HostId host) {
  return !HostHas(network, host, NcclFault::kNcclNoGpuDirect) &&
         !network.Has(network.fabric().host(host).ports.front(), NcclFault::kNoGpuDirect);
}

std::string VariableOf(const v1::HostTest& test, const std::string& name) {
  const auto& all = test.collectives().environment();
  return all.contains(name) ? all.at(name) : "";
}

// A ring has only the channels that all its hosts have, so one host's unused rail idles on them
// all.
NcclGroup FormGroup(const Network& network, const HostTestOrders& orders) {
  const Fabric& fabric = network.fabric();
  std::map<uint32_t, HostId> by_rank;
  std::set<int> unused;
  for (const auto& [host, test] : orders) {
    by_rank[test.collectives().first_rank()] = host;
    for (const PortId port : fabric.host(host).ports) {
      const int rail = fabric.port(port).rail;
      if (network.HostTestFault(Part::Port(port), NcclFault::kNcclUnusedRail) ||
          !absl::StrContains(VariableOf(test, "NCCL_IB_HCA"), fabric.port(port).selector + ":"))
        unused.insert(rail);
    }
  }
  NcclGroup group;
  for (const auto& [rank, host] : by_rank) {
    group.hosts.push_back(OpenGpus(network, host, *group.tests.emplace_back(&orders.at(host))));
    std::vector<PortId>& rails = group.rails.emplace_back(fabric.host(host).ports);
    std::erase_if(rails, [&](PortId port) { return unused.contains(fabric.port(port).rail); });
  }
  if (!absl::SimpleAtoi(VariableOf(*group.tests.front(), "NCCL_IB_QPS_PER_CONNECTION"),
                        &group.queue_pairs))
    group.queue_pairs = 1;
  return group;
}

void AddCourses(const Network& network, NcclGroup& group, std::deque<Course>& courses,
                Chance& chance) {
  group.first_course = courses.size();
  for (size_t i = 0; i < group.hosts.size() && group.hosts.size() > 1; ++i) {
    for (size_t rail = 0; rail < group.rails[i].size(); ++rail) {
      for (int pair = 0; pair < group.queue_pairs; ++pair) {
        courses.push_back(network.FlowCourse(
            group.rails[i][rail], group.rails[(i + 1) % group.hosts.size()][rail],
            FlowLabel(chance.Below(kFlowLabels)), pair, /*ece=*/false));
      }
    }
  }
  group.end_course = courses.size();
}

// The bus bandwidth that the links between a host's GPUs allow.
double WithinHostBps(const Network& network, const HostTestAnswer& host, const v1::HostTest& test) {
  constexpr double kOverPcieBps = 8 * 20e9;
  double least = kNever;
  for (int gpu = 1; gpu < test.gpus_size(); ++gpu) {
    const double bps =
        PeerCopyBps(network, host, test, gpu - 1, gpu) * (test.rocm() ? test.gpus_size() - 1 : 1);
    least = std::min(least, bps > 0 ? bps : kOverPcieBps);
  }
  return least;
}

// The same for the rails. 0 if a hop passes nothing.
double BetweenHostsBps(const Network& network, const NcclGroup& group,
                       const std::deque<Course>& courses, const std::vector<double>& rates) {
  if (group.hosts.size() == 1) return kNever;
  double slowest = kNever;
  for (size_t i = group.first_course; i < group.end_course; ++i) {
    const double loss =
        courses[i].empty() ? 1 : Cross(network, Phase(), courses[i], kFullPacketBytes).loss;
    slowest = std::min(slowest, loss >= 1 ? 0 : rates[i] / (1 + loss * kResentPackets));
  }
  if (group.rails.front().empty()) return kSocketBps;
  double factor = 1;
  for (size_t i = 0; i < group.hosts.size(); ++i) {
    const HostId host = group.hosts[i].host;
    factor =
        std::min(factor, network.HostTestFault(Part::Host(host), NcclFault::kSlowNccl).value_or(1) *
                             (UsesGpuDirect(network, host) ? 1 : kThroughHostMemory));
    for (const PortId port : group.rails[i])
      factor = std::min(factor, network.wire(network.SendingWire(port, 0)).gpu_factor);
  }
  return kRingEfficiency * PayloadShare({}) * factor * slowest * group.queue_pairs *
         group.rails.front().size();
}

void AddTimings(const NcclGroup& group, double within_bps, double between_bps,
                std::vector<HostTestAnswer>& hosts, Chance& chance) {
  const v1::HostTest& test = *group.tests.front();
  const v1::HostTest::Collectives& order = test.collectives();
  for (const int number : order.collectives()) {
    const auto collective = static_cast<v1::Collective>(number);
    double bps = std::min(within_bps, between_bps);
    // Switches reduce, and two hosts exchange each byte once.
    if (collective == v1::COLLECTIVE_ALL_REDUCE && hosts.size() <= 2 &&
        VariableOf(test, "NCCL_ALGO") != "Ring" && test.gpus_size() > 1)
      bps *= 1.25;
    if (collective == v1::COLLECTIVE_ALL_TO_ALL && hosts.size() > 1)
      bps = 0.8 * between_bps / test.gpus_size();
    for (const uint64_t size : order.sizes()) {
      v1::HostTestResult::Timing timing;
      timing.set_collective(collective);
      timing.set_size(size);
      timing.set_bytes(CollectiveBytes(collective, size, order.ranks()));
      if (timing.bytes() == 0) continue;
      timing.set_seconds(kRingStepSeconds * (hosts.size() + 2) +
                         8 * timing.bytes() * BusFactor(collective, order.ranks()) /
                             Noisy(std::min(bps, 1e14), 0.6, 0.9, chance));
      for (size_t i = 0; i < hosts.size(); ++i) {
        *hosts[i].result.mutable_nccl()->add_timings() = timing;
        hosts[i].after +=
            absl::Seconds((order.iterations() + 2) * timing.seconds() + timing.bytes() / 4e9);
        if (hosts.size() == 1) continue;
        for (const PortId port : group.rails[i])
          hosts[i].bytes[port] +=
              (order.iterations() + 2.0) * timing.bytes() / group.rails[i].size();
      }
    }
  }
}

std::vector<HostTestAnswer> FinishGroup(const Network& network, const NcclGroup& group,
                                        double between_bps, Chance& chance) {
  std::vector<HostTestAnswer> hosts = group.hosts;
  const bool is_alone = hosts.size() == 1;
  double within_bps = kNever;
  bool hangs = between_bps == 0;
  bool corrupts = false;
  for (size_t i = 0; i < hosts.size(); ++i) {
    const HostId host = hosts[i].host;
    v1::HostTestResult::Nccl& nccl = *hosts[i].result.mutable_nccl();
    nccl.set_version(HostHas(network, host, NcclFault::kNcclVersion) ? 22105 : 22707);
    nccl.set_network(HostHas(network, host, NcclFault::kNcclSockets) ? "Socket" : "IB");
    nccl.set_network_channels(is_alone ? 0 : 16);
    nccl.set_gpudirect_channels(UsesGpuDirect(network, host) ? nccl.network_channels() : 0);
    within_bps = std::min(within_bps, WithinHostBps(network, hosts[i], *group.tests[i]));
    const v1::HostTestResult::Nccl& first = hosts[0].result.nccl();
    hangs |= !is_alone && (HostHas(network, host, NcclFault::kNcclHang) ||
                           nccl.version() != first.version() || nccl.network() != first.network());
    corrupts |= !is_alone && HostHas(network, host, NcclFault::kNcclCorrupt);
  }
  if (!hangs && !corrupts) AddTimings(group, within_bps, between_bps, hosts, chance);
  for (size_t i = 0; i < hosts.size(); ++i) {
    if (hangs) {
      TimeOut(*group.tests[i], "running all-reduce of 32 KiB", hosts[i]);
    } else if (corrupts) {  // A sum carries one rank's wrong value to all.
      hosts[i].result.set_ending(v1::HostTestResult::ENDING_CORRUPT);
      hosts[i].result.set_activity("running all-reduce of 32 KiB");
      hosts[i].result.set_detail("a rank has a wrong value");
    }
  }
  return hosts;
}

}  // namespace

std::vector<HostTestAnswer> RunCollectives(const Network& network,
                                           const std::vector<HostTestOrders>& orders,
                                           Chance& chance) {
  std::vector<NcclGroup> groups;
  std::deque<Course> courses;
  std::vector<Demand> demands;
  for (const HostTestOrders& of_group : orders) {
    NcclGroup& group = groups.emplace_back(FormGroup(network, of_group));
    AddCourses(network, group, courses, chance);
    for (size_t i = group.first_course; i < group.end_course; ++i)
      demands.push_back(
          {&courses[i], network.fabric().port(group.rails[0][0]).rate_bps / group.queue_pairs});
  }
  const std::vector<double> rates =
      demands.empty()
          ? std::vector<double>()
          : FairRates(demands, [&](WireId wire) { return network.wire(wire).rate_bps; });
  std::vector<HostTestAnswer> answers;
  for (const NcclGroup& group : groups)
    std::ranges::move(
        FinishGroup(network, group, BetweenHostsBps(network, group, courses, rates), chance),
        std::back_inserter(answers));
  return answers;
}

}  // namespace railcheck::sim
