#include "sim/shared_pcie.h"

#include <map>
#include <string>

#include "sim/host_facts.h"

namespace railcheck::sim {
namespace {

std::string PciDomainOf(const std::string& address) { return address.substr(0, address.find(':')); }

}  // namespace

Course PcieCourse(const Network& network, PortId src, PortId dst, bool gpu_memory) {
  const PcieKind& kind = network.pcie();
  if (kind.rails_per_link == 1 || (gpu_memory && !kind.one_card)) return {};
  const Fabric& fabric = network.fabric();
  // A link goes by the first of its ports.
  const auto sending_wire = [&](PortId id) {
    const Port& port = fabric.port(id);
    while (id > 0 && fabric.port(id - 1).host == port.host &&
           fabric.port(id - 1).rail >= kind.FirstRailOf(port.rail))
      --id;
    return static_cast<WireId>(network.wires().size()) + 2 * id;
  };
  Course course;
  course.push_back({sending_wire(src)});
  course.push_back({sending_wire(dst) + 1});
  return course;
}

double PcieWireBps(const Network& network, WireId id) {
  constexpr double kLanesOfALink = 16;
  constexpr double kLeftByOverhead = 0.87;  // Coding, and packets of 256 bytes.
  const PortId first = (id - static_cast<WireId>(network.wires().size())) / 2;
  return kLeftByOverhead * kLanesOfALink * 1e9 * PcieGts(network.fabric().port(first).link_bps);
}

void JoinPcieTrees(const Network& network, v1::Surveyed& survey) {
  const PcieKind& kind = network.pcie();
  if (kind.rails_per_link == 1) return;
  std::map<std::string, std::string> domains;
  for (int rail = 0; rail < network.fabric().rail_count(); ++rail)
    domains[PciDomainOf(NicAddress(rail))] = PciDomainOf(NicAddress(kind.FirstRailOf(rail)));
  const auto join = [&](std::string& address) {
    const std::string own = PciDomainOf(address);
    if (domains.contains(own)) address = domains.at(own) + address.substr(own.size());
  };
  for (v1::Surveyed::Rail& rail : *survey.mutable_rails()) {
    if (!rail.facts().has_pcie()) continue;
    v1::PciDevice& nic = *rail.mutable_facts()->mutable_pcie();
    for (int i = kind.one_card ? 0 : 1; i < nic.bridges_size(); ++i)
      join(*nic.mutable_bridges(i)->mutable_address());
    if (!kind.one_card) continue;
    join(*nic.mutable_address());
    nic.mutable_address()->back() =
        static_cast<char>('0' + static_cast<int>(rail.rail()) % kind.rails_per_link);
    rail.mutable_facts()->set_pci_address(nic.address());
  }
  for (v1::Gpu& gpu : *survey.mutable_host()->mutable_gpus()) {
    for (int i = 1; i < gpu.bridges_size(); ++i) join(*gpu.mutable_bridges(i));
  }
}

}  // namespace railcheck::sim
