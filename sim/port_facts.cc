#include "sim/port_facts.h"

#include <string>

#include "absl/strings/str_cat.h"

namespace railcheck::sim {

namespace {

constexpr uint32_t kGidIndex = 3;

// ::ffff:10.x.y.z, where the last three bytes count ports.
std::string AddressOf(PortId port) {
  return std::string(10, '\0') + "\xff\xff\x0a" + static_cast<char>(port >> 16) +
         static_cast<char>(port >> 8) + static_cast<char>(port);
}

}  // namespace

v1::Surveyed::Rail SurveyPort(const Network& network, PortId id) {
  const Port& port = network.fabric().port(id);
  const size_t live = network.LiveMembers(id).size();
  v1::Surveyed::Rail rail;
  rail.set_rail(port.rail);
  v1::PortFacts& facts = *rail.mutable_facts();
  facts.set_device(port.selector);
  facts.set_port(1);
  facts.set_driver("simulated");
  facts.set_link_layer("Ethernet");
  facts.set_state(live > 0 ? "active" : "down");
  facts.set_active_mtu(4096);
  facts.set_default_route(false);
  facts.set_gid_index(kGidIndex);
  facts.add_gids()->set_address(AddressOf(id));
  facts.mutable_gids(0)->set_index(kGidIndex);
  for (int i = 0; port.members > 1 && i < port.members; ++i) {
    v1::PortFacts::Member& member = *facts.add_members();
    member.set_netdev(absl::StrCat("rail", port.rail, ".", i));
    member.set_up(!network.wire(network.SendingWire(id, i)).down);
    if (member.up()) member.set_speed_gbps(port.link_bps / port.members / 1e9);
  }
  if (live > 0) {
    facts.set_speed_gbps(port.link_bps / port.members * static_cast<double>(live) / 1e9);
  } else {
    rail.mutable_problem()->set_outcome(v1::OUTCOME_PORT_DOWN);
    rail.mutable_problem()->set_detail(absl::StrCat(port.selector, " is down"));
  }
  return rail;
}

PortId PortOfGid(const v1::Gid& gid) {
  const auto byte = [&](int i) { return static_cast<uint8_t>(gid.address().at(i)); };
  return byte(13) << 16 | byte(14) << 8 | byte(15);
}

}  // namespace railcheck::sim
