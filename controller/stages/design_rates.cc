#include "controller/stages/design_rates.h"

#include <algorithm>
#include <map>
#include <utility>

#include "controller/paths/pcie_load.h"

namespace railcheck {
namespace {

// Calls `visit(link, share)` for the uplinks between two leaves.
template <typename Visit>
void ForEachShare(const Fabric& fabric, SwitchId from, SwitchId to, Visit visit) {
  for (std::map<SwitchId, double> front = {{from, 1}}; !front.empty();) {
    for (const auto& [at, share] : std::exchange(front, {})) {
      const std::vector<LinkId> links = fabric.NextLinks(at, to);
      for (const LinkId link : links) {
        visit(link, share / links.size());
        front[fabric.To(link)] += share / links.size();
      }
    }
  }
}

}  // namespace

std::vector<double> EvenlySpreadRates(const Fabric& fabric, const Pairs& flows) {
  std::vector<int> sent(fabric.ports().size());
  std::vector<int> received(fabric.ports().size());
  for (const auto& [src, dst] : flows) {
    ++sent[src];
    ++received[dst];
  }
  const auto leaves_of = [&](const PortPair& flow) {
    return std::pair(fabric.port(flow.first).leaf, fabric.port(flow.second).leaf);
  };
  std::vector<double> rates;
  rates.reserve(flows.size());
  std::map<std::pair<SwitchId, SwitchId>, double> demands;
  for (const PortPair& flow : flows) {
    const auto [src, dst] = flow;
    rates.push_back(
        std::min(fabric.port(src).rate_bps / sent[src], fabric.port(dst).rate_bps / received[dst]));
    if (fabric.UplinkHops(src, dst) > 0) demands[leaves_of(flow)] += rates.back();
  }
  std::vector<double> loads(fabric.link_count());
  for (const auto& demand : demands) {
    ForEachShare(fabric, demand.first.first, demand.first.second,
                 [&](LinkId link, double share) { loads[link] += demand.second * share; });
  }
  std::map<std::pair<SwitchId, SwitchId>, double> carried;  // The share of each demand.
  for (const auto& [leaves, demand] : demands) {
    double& least = carried[leaves] = 1;
    ForEachShare(fabric, leaves.first, leaves.second, [&](LinkId link, double) {
      least = std::min(least, fabric.RateOf(link) / loads[link]);
    });
  }
  for (size_t i = 0; i < flows.size(); ++i) {
    if (const auto found = carried.find(leaves_of(flows[i])); found != carried.end())
      rates[i] *= found->second;
  }
  return rates;
}

void OfferDesignRates(const Fabric& fabric, Round& round) {
  Pairs pairs;
  pairs.reserve(round.flows.size());
  for (const Flow& flow : round.flows)
    pairs.emplace_back(round.ConnectionOf(flow).src, round.ConnectionOf(flow).dst);
  const std::vector<double> rates = EvenlySpreadRates(fabric, pairs);
  for (size_t i = 0; i < rates.size(); ++i) round.flows[i].offered_bps = rates[i];
}

double FairlyHashedTotal(const Fabric& fabric, const Pairs& flows, bool gpu_memory, uint64_t seed) {
  constexpr int kDraws = 8;
  PcieLoad pcie(fabric, gpu_memory);
  for (const auto& [src, dst] : flows) pcie.Add(src, dst, fabric.FlowRate(src, dst));
  double total = 0;
  for (int draw = 0; draw < kDraws; ++draw) {
    std::vector<Path> paths(flows.size());
    std::vector<int> crossing(fabric.link_count());
    for (size_t i = 0; i < flows.size(); ++i) {
      const SwitchId leaf = fabric.port(flows[i].second).leaf;
      for (SwitchId at = fabric.port(flows[i].first).leaf; at != leaf;
           at = fabric.To(paths[i].back())) {
        const std::vector<LinkId> links = fabric.NextLinks(at, leaf);
        paths[i].push_back(links[Mix(Mix(seed + draw, i), at) % links.size()]);
        ++crossing[paths[i].back()];
      }
    }
    for (size_t i = 0; i < flows.size(); ++i) {
      const auto [src, dst] = flows[i];
      double rate = fabric.FlowRate(src, dst) * pcie.ShareOf(src, dst);
      for (const LinkId link : paths[i])
        rate = std::min(rate, fabric.RateOf(link) / crossing[link]);
      total += rate / kDraws;
    }
  }
  return total;
}

}  // namespace railcheck
