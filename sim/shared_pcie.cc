#include "sim/shared_pcie.h"

namespace railcheck::sim {

Course PcieCourse(const Network& network, PortId src, PortId dst, bool gpu_memory, bool halves) {
  const PcieKind& kind = network.server().pcie;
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
  const double lanes = network.server().pcie.socket_direct ? 8 : 16;
  constexpr double kLeftByOverhead = 0.87;  // Coding, and packets of 256 bytes.
  const PortId first = (id - static_cast<WireId>(network.wires().size())) / 2 %
                       static_cast<PortId>(network.fabric().ports().size());
  return kLeftByOverhead * lanes * 1e9 * PcieGts(network.fabric().port(first).link_bps);
}

}  // namespace railcheck::sim
