#include "controller/topology/pcie_links.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <string>
#include <utility>

namespace railcheck {
namespace {

// What any link leaves for the network: NICs are sold on it, as 400G on Gen5 x16.
constexpr double kSurePcieShare = 0.8;

const v1::PortFacts& SurveyedFactsOf(const v1::Surveyed& survey, uint32_t rail) {
  for (const v1::Surveyed::Rail& one : survey.rails()) {
    if (one.rail() == rail) return one.facts();
  }
  return v1::PortFacts::default_instance();
}

bool GpusBypassLink(const std::string& upper_end, const std::vector<const v1::PortFacts*>& ports,
                    const v1::HostFacts& host) {
  // With Data Direct it goes through another function, in another tree.
  if (!host.gpus().empty() && std::ranges::none_of(ports, [](const v1::PortFacts* port) {
        return port->dma_function().bridges().empty();
      }))
    return true;
  std::set<std::string> gpus;
  for (const v1::PortFacts* port : ports) {
    const v1::PciDevice& function = GpuSideOf(*port);
    const std::vector<const v1::Gpu*> beside = GpusBeside(function, host);
    if (beside.empty()) return false;
    for (int i = 0; i < TurningBridge(function, *beside.front()); ++i) {
      if (function.bridges(i).address() == upper_end) return false;
    }
    for (const v1::Gpu* gpu : beside) gpus.insert(gpu->pci_address());
  }
  return gpus.size() >= ports.size();
}

SharedPcie StatedPcieLink(const v1::Expectations::SharedPcie& stated) {
  SharedPcie shared;
  shared.gpus_bypass = !stated.limits_gpu_memory();
  const int generation = static_cast<int>(stated.generation());
  shared.link.set_speed_gts(generation <= 2 ? 2.5 * generation : std::ldexp(1.0, generation));
  shared.link.set_width(stated.width());
  return shared;
}

void AddToSharedPcie(PortId port, double weight, SharedPcie& shared) {
  if (!shared.weights.contains(port)) shared.ports.push_back(port);
  shared.weights[port] += weight;
}

}  // namespace

int PcieGeneration(double gts) {
  return gts < 5 ? 1 : gts < 8 ? 2 : static_cast<int>(std::lround(std::log2(gts)));
}

double PcieBps(const v1::PciDevice& device) {
  const int generation = PcieGeneration(device.speed_gts());
  const double coding = generation <= 2 ? 0.8 : generation <= 5 ? 128.0 / 130 : 242.0 / 256;
  return device.speed_gts() * 1e9 * device.width() * coding;
}

// Bridges alternate: a port that leads down over a link, and the upstream port of its switch.
std::vector<v1::PciDevice> PcieLinksAbove(const v1::PciDevice& function) {
  std::vector<v1::PciDevice> links;
  for (int i = 0; i < function.bridges_size(); i += 2) {
    const v1::PciDevice& lower = i == 0 ? function : function.bridges(i - 1);
    const v1::PciDevice& upper = function.bridges(i);
    if (!HasKnownLink(upper)) continue;
    const v1::PciDevice& end = HasKnownLink(lower) ? lower : upper;
    v1::PciDevice& link = links.emplace_back();
    link.set_address(upper.address());
    link.set_speed_gts(end.speed_gts());
    link.set_width(end.width());
    link.set_max_speed_gts(std::min(lower.max_speed_gts(), upper.max_speed_gts()));
    link.set_max_width(std::min(lower.max_width(), upper.max_width()));
  }
  return links;
}

std::vector<const v1::PciDevice*> PciFunctionsOf(const v1::PortFacts& port) {
  std::vector<const v1::PciDevice*> functions = {&port.pcie()};
  for (const v1::PortFacts& other : port.other_functions()) functions.push_back(&other.pcie());
  return functions;
}

bool IsLoadedInHalves(const v1::PortFacts& port, double rate_bps) {
  if (port.other_functions().empty()) return false;
  const std::vector<v1::PciDevice> links = PcieLinksAbove(port.pcie());
  return !port.other_functions(0).gids().empty() || links.empty() ||
         std::ranges::any_of(links, [&](const v1::PciDevice& link) {
           return kSurePcieShare * PcieBps(link) < rate_bps;
         });
}

int TurningBridge(const v1::PciDevice& function, const v1::Gpu& gpu) {
  for (int i = 0; i < function.bridges_size(); ++i) {
    if (std::ranges::count(gpu.bridges(), function.bridges(i).address()) > 0) return i;
  }
  return kNone;
}

std::vector<const v1::Gpu*> GpusBeside(const v1::PciDevice& function, const v1::HostFacts& host) {
  std::map<int, std::vector<const v1::Gpu*>> by_turn;
  for (const v1::Gpu& gpu : host.gpus()) {
    if (const int turn = TurningBridge(function, gpu); turn != kNone) by_turn[turn].push_back(&gpu);
  }
  return by_turn.empty() ? std::vector<const v1::Gpu*>() : by_turn.begin()->second;
}

std::vector<SharedPcie> FindSharedPcie(const v1::HostSpec& host, PortId first_port,
                                       const v1::Surveyed& survey, const v1::Expectations& expect) {
  std::map<std::pair<int, std::string>, SharedPcie> links;  // By entry of the file, or by address.
  for (int i = 0; i < host.ports_size(); ++i) {
    const uint32_t rail = host.ports(i).rail();
    const v1::PortFacts& facts = SurveyedFactsOf(survey, rail);
    std::vector<const v1::PciDevice*> functions = PciFunctionsOf(facts);
    if (!IsLoadedInHalves(facts, host.ports(i).rate_bps())) functions.resize(1);
    bool shows_links = false;
    for (const v1::PciDevice* function : functions) {
      for (const v1::PciDevice& link : PcieLinksAbove(*function)) {
        SharedPcie& shared = links[std::make_pair(kNone, link.address())];
        shared.link = link;
        AddToSharedPcie(first_port + i, 1.0 / static_cast<double>(functions.size()), shared);
        shows_links = true;
      }
    }
    for (int entry = 0; !shows_links && entry < expect.shared_pcie_size(); ++entry) {
      const v1::Expectations::SharedPcie& stated = expect.shared_pcie(entry);
      if (stated.width() == 0 ||
          std::count(stated.rails().begin(), stated.rails().end(), rail) == 0)
        continue;
      const auto found =
          links.try_emplace(std::make_pair(entry, std::string()), StatedPcieLink(stated)).first;
      AddToSharedPcie(first_port + i, 1, found->second);
    }
  }
  std::vector<SharedPcie> narrow;
  for (auto& [key, shared] : links) {
    double total_bps = 0;
    std::vector<const v1::PortFacts*> facts;
    // A link that is too slow for one port excuses nothing.
    shared.rate_bps = kSurePcieShare * PcieBps(shared.link);
    for (const PortId id : shared.ports) {
      const v1::PortSpec& port = host.ports(id - first_port);
      const double bps = shared.weights.at(id) * port.rate_bps();
      total_bps += bps;
      shared.rate_bps = std::max(shared.rate_bps, bps);
      facts.push_back(&SurveyedFactsOf(survey, port.rail()));
    }
    if (total_bps <= shared.rate_bps) continue;
    if (key.first == kNone) shared.gpus_bypass = GpusBypassLink(key.second, facts, survey.host());
    narrow.push_back(std::move(shared));
  }
  return narrow;
}

}  // namespace railcheck
