#include "agent/control/nearest_gpu.h"

#include <algorithm>
#include <climits>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "agent/verbs/problem.h"

namespace railcheck::agent {
namespace {

constexpr int kSameNode = INT_MAX - 1;
constexpr int kElsewhere = INT_MAX;

// The number of links between the two, if they have a bridge in common.
int Distance(const v1::PortFacts& port, const v1::Gpu& gpu) {
  const auto& bridges =
      port.dma_function().bridges().empty() ? port.pcie().bridges() : port.dma_function().bridges();
  for (int up = 0; up < bridges.size(); ++up) {
    const auto shared = std::ranges::find(gpu.bridges(), bridges[up].address());
    if (shared != gpu.bridges().end()) return up + (shared - gpu.bridges().begin());
  }
  const bool known = port.has_numa_node() && gpu.has_numa_node();
  return known && port.numa_node() == gpu.numa_node() ? kSameNode : kElsewhere;
}

}  // namespace

bool UsesRocm(const v1::HostFacts& host) {
  const auto has = [&](const char* vendor) {
    return std::ranges::any_of(host.gpus(),
                               [&](const v1::Gpu& gpu) { return gpu.vendor() == vendor; });
  };
  return has("AMD") && !has("NVIDIA");
}

std::vector<GpuChoice> NearestGpus(const std::vector<v1::PortFacts*>& ports,
                                   const v1::HostFacts& host) {
  const char* const vendor = UsesRocm(host) ? "AMD" : "NVIDIA";
  std::vector<const v1::Gpu*> gpus;
  for (const v1::Gpu& gpu : host.gpus()) {
    if (gpu.vendor() == vendor) gpus.push_back(&gpu);
  }
  std::vector<GpuChoice> choices(ports.size(), std::optional<std::string>());
  if (gpus.empty()) {
    if (host.gpus().empty()) return choices;
    std::ranges::fill(
        choices,
        Failure(
            v1::OUTCOME_NO_GPU_MEMORY,
            absl::StrCat("this host's GPUs are ", host.gpus(0).vendor(),
                         "'s, and the agent can use only NVIDIA's and AMD's; set memory to host")));
    return choices;
  }

  std::map<const v1::Gpu*, int> users;
  const auto best_for = [&](const v1::PortFacts& port) {
    return std::ranges::min(
        gpus, {}, [&](const v1::Gpu* gpu) { return std::pair(Distance(port, *gpu), users[gpu]); });
  };
  // The ports that have a GPU close by choose first, so that one with a wide choice leaves it.
  std::multimap<int, size_t> queue;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (ports[i]->has_pcie()) queue.emplace(Distance(*ports[i], *best_for(*ports[i])), i);
  }
  for (const auto& [distance, i] : queue) {
    const v1::Gpu* gpu = best_for(*ports[i]);
    ++users[gpu];
    choices[i] = std::optional(gpu->pci_address());
  }
  return choices;
}

}  // namespace railcheck::agent
