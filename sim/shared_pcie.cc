#include "sim/shared_pcie.h"

#include <map>
#include <string>

#include "sim/host_facts.h"

namespace railcheck::sim {
namespace {

std::string PciDomainOf(const std::string& address) { return address.substr(0, address.find(':')); }

}  // namespace

Course PcieCourse(const Network& network, PortId src, PortId dst, bool gpu_memory, bool halves) {
  const PcieKind& kind = network.pcie();
  if (!kind.socket_direct && (kind.rails_per_link == 1 || (gpu_memory && !kind.one_card)))
    return {};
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
  const int links = kind.socket_direct && halves ? 2 : 1;
  const float share = 1.0F / static_cast<float>(links);
  for (int link = 0; link < links; ++link) {
    const WireId offset = 2 * link * static_cast<WireId>(fabric.ports().size());
    course.push_back({sending_wire(src) + offset, share});
    course.push_back({sending_wire(dst) + offset + 1, share});
  }
  return course;
}

double PcieWireBps(const Network& network, WireId id) {
  const double lanes = network.pcie().socket_direct ? 8 : 16;
  constexpr double kLeftByOverhead = 0.87;  // Coding, and packets of 256 bytes.
  const PortId first = (id - static_cast<WireId>(network.wires().size())) / 2 %
                       static_cast<PortId>(network.fabric().ports().size());
  return kLeftByOverhead * lanes * 1e9 * PcieGts(network.fabric().port(first).link_bps);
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

void AddSecondFunctions(const Network& network, v1::Surveyed& survey) {
  if (!network.pcie().socket_direct) return;
  const auto each_end = [](v1::PciDevice& nic, void (*change)(v1::PciDevice&)) {
    change(nic);
    for (v1::PciDevice& bridge : *nic.mutable_bridges()) change(bridge);
  };
  for (v1::Surveyed::Rail& rail : *survey.mutable_rails()) {
    if (!rail.facts().has_pcie()) continue;
    v1::PortFacts& first = *rail.mutable_facts();
    each_end(*first.mutable_pcie(), [](v1::PciDevice& device) {
      device.set_width(device.width() / 2);
      device.set_max_width(device.max_width() / 2);
    });
    v1::PortFacts& second = *first.add_other_functions();
    second.set_device(first.device() + "b");
    second.set_port(1);
    *second.mutable_gids() = first.gids();
    for (v1::Gid& gid : *second.mutable_gids()) gid.mutable_address()->at(12) = 11;
    *second.mutable_pcie() = first.pcie();
    each_end(*second.mutable_pcie(), [](v1::PciDevice& device) {
      device.mutable_address()->front() = '8';
      device.set_aer_uncorrectable(0);
    });
    second.set_pci_address(second.pcie().address());
  }
}

}  // namespace railcheck::sim
