#include "controller/stages/nccl_orders.h"

#include <algorithm>
#include <array>
#include <set>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/collectives.h"
#include "common/text.h"
#include "controller/checks/inventory.h"
#include "controller/model/traffic_class.h"
#include "controller/stages/host_test_outcome.h"

namespace railcheck {
std::vector<PortId> RailsOf(const WorkloadContext& context, HostId host) {
  std::vector<PortId> ports = context.fabric.host(host).ports;
  std::erase_if(ports, [&](PortId port) { return !context.scope.Includes(port); });
  return ports;
}

NcclVariables NcclVariablesOf(const WorkloadContext& context, const HostRoster& roster,
                              HostId host) {
  const v1::FabricSpec& spec = context.fabric.spec();
  constexpr std::string_view kIpv4Prefix("\0\0\0\0\0\0\0\0\0\0\xff\xff", 12);
  std::vector<std::string> devices;
  std::set<uint32_t> gid_indexes;
  bool has_ipv6 = false;
  for (const PortId port : RailsOf(context, host)) {
    const v1::PortFacts* facts = FactsOfRail(roster.SurveyOf(host), context.fabric.port(port).rail);
    if (facts == nullptr) continue;
    devices.push_back(absl::StrCat(facts->device(), ":", facts->port()));
    if (facts->has_gid_index()) gid_indexes.insert(facts->gid_index());
    has_ipv6 |= !facts->gids().empty() && !facts->gids(0).address().starts_with(kIpv4Prefix);
    for (const v1::PortFacts& other : facts->other_functions()) {
      devices.push_back(absl::StrCat(other.device(), ":", other.port()));
      if (other.has_gid_index()) gid_indexes.insert(other.gid_index());
    }
  }
  NcclVariables variables = {{"NCCL_IB_TC", absl::StrCat(TrafficClass(spec))},
                             {"NCCL_IB_SL", absl::StrCat(spec.qos().priority())},
                             {"NCCL_IB_QPS_PER_CONNECTION",
                              absl::StrCat(std::min(context.stage.probe().queue_pairs(), 128U))}};
  // Without the "=", names are prefixes.
  if (!devices.empty()) variables["NCCL_IB_HCA"] = "=" + absl::StrJoin(devices, ",");
  // Before 2.21 NCCL takes entry 0, which is RoCE v1. Since then it looks for an IPv4 address.
  if (context.stage.probe().has_gid_index()) gid_indexes = {context.stage.probe().gid_index()};
  if (gid_indexes.size() == 1) {
    variables["NCCL_IB_GID_INDEX"] = absl::StrCat(*gid_indexes.begin());
  } else if (has_ipv6) {
    variables["NCCL_IB_ADDR_FAMILY"] = "AF_INET6";
  }
  // RCCL uses it only when asked.
  if (roster.GpusOf(host).front()->vendor() == "AMD" &&
      std::ranges::equal(roster.SurveyOf(host).host().gpu_direct(), std::array{"dma-buf"}))
    variables["NCCL_DMABUF_ENABLE"] = "1";
  if (spec.has_frontend())
    variables["NCCL_SOCKET_IFNAME"] =
        "=" +
        absl::StrReplaceAll(spec.frontend().netdev(), {{"{host}", context.fabric.host(host).name}});
  if (std::ranges::min(spec.plane_of_rail()) != std::ranges::max(spec.plane_of_rail()) ||
      spec.topology() == v1::TOPOLOGY_DIRECT)
    variables["NCCL_CROSS_NIC"] = "0";
  return variables;
}

std::string ShellText(const NcclVariables& variables) {
  std::vector<std::string> words;
  for (const auto& [name, value] : variables) {
    const bool is_plain = std::ranges::all_of(value, absl::ascii_isalnum);
    words.push_back(absl::StrCat(
        name, "=",
        is_plain ? value : "'" + absl::StrReplaceAll(Printable(value), {{"'", R"('\'')"}}) + "'"));
  }
  return absl::StrJoin(words, " ");
}

void OrderCollectives(const std::vector<v1::Collective>& collectives, uint64_t largest,
                      uint32_t ranks, const NcclVariables& variables, v1::HostTest& test) {
  constexpr uint64_t kSmallestSize = 32 << 10;
  constexpr uint64_t kJoiningMicrosPerRank = 50'000;
  v1::HostTest::Collectives& order = *test.mutable_collectives();
  for (const v1::Collective collective : collectives) order.add_collectives(collective);
  for (uint64_t size = largest; size == largest || size >= kSmallestSize; size /= 8)
    order.add_sizes(size);
  std::reverse(order.mutable_sizes()->begin(), order.mutable_sizes()->end());
  order.set_iterations(10);
  order.set_ranks(ranks);
  order.mutable_environment()->insert(variables.begin(), variables.end());
  test.set_patience_us(test.patience_us() + ranks * kJoiningMicrosPerRank);
  test.set_deadline_us(test.deadline_us() + ranks * kJoiningMicrosPerRank);
}

void CollectiveTimings::Add(const v1::HostTestResult::Nccl& of_host) {
  for (const v1::HostTestResult::Timing& timing : of_host.timings()) {
    if (!(timing.seconds() > 0)) continue;
    v1::HostTestResult::Timing& kept = timings_[timing.collective()][timing.size()];
    if (timing.seconds() > kept.seconds()) kept = timing;
  }
}

double CollectiveTimings::BusBps(v1::Collective collective) const {
  if (!timings_.contains(collective)) return 0;
  const v1::HostTestResult::Timing& timing = timings_.at(collective).rbegin()->second;
  return 8.0 * timing.bytes() / timing.seconds() * BusFactor(collective, ranks_);
}

uint64_t CollectiveTimings::LargestSize() const {
  return timings_.empty() ? 0 : timings_.begin()->second.rbegin()->first;
}

void CollectiveTimings::AddRows(const std::string& subject, bool all_sizes, double ceiling_bps,
                                v1::WorkloadResult& result) const {
  for (const auto& [collective, by_size] : timings_) {
    for (const auto& [size, timing] : by_size) {
      const bool is_largest = size == by_size.rbegin()->first;
      if (!all_sizes && !is_largest) continue;
      v1::WorkloadResult::Row& row = *result.add_rows();
      row.set_subject(absl::StrCat(subject, ", ", CollectiveName(collective)));
      Figures& figures = *row.mutable_figures();
      const double bps = 8.0 * timing.bytes() / timing.seconds();
      figures["ranks"] = ranks_;
      figures["size_bytes"] = timing.bytes();
      figures["time_us"] = 1e6 * timing.seconds();
      SetBothRates(figures, "algorithm", bps);
      SetBothRates(figures, "bus", bps * BusFactor(collective, ranks_));
      if (is_largest && ceiling_bps > 0 && collective != v1::COLLECTIVE_ALL_TO_ALL)
        figures["share"] = BusBps(collective) / ceiling_bps;
    }
  }
}

}  // namespace railcheck
