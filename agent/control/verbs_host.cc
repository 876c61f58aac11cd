#include "agent/control/verbs_host.h"

#include <fnmatch.h>

#include <algorithm>
#include <cstring>

#include "agent/control/verbs_port.h"

namespace railcheck::agent {
namespace {

void AddSysfsFacts(const Sysfs& sysfs, v1::PortFacts& facts) {
  if (const auto address = sysfs.PciAddress(facts.device())) facts.set_pci_address(*address);
  if (const auto driver = sysfs.Driver(facts.device())) facts.set_driver(*driver);
  if (const auto node = sysfs.NumaNode(facts.device())) facts.set_numa_node(*node);
  if (const auto netdev = sysfs.Netdev(facts.device(), facts.port())) {
    facts.set_netdev(*netdev);
    if (const auto speed = sysfs.SpeedGbps(*netdev)) facts.set_speed_gbps(*speed);
    for (const std::string& name : sysfs.BondMembers(*netdev)) {
      v1::PortFacts::Member& member = *facts.add_members();
      member.set_netdev(name);
      if (const auto up = sysfs.IsUp(name)) member.set_up(*up);
      if (const auto speed = sysfs.SpeedGbps(name)) member.set_speed_gbps(*speed);
    }
  }
}

void AddVerbsFacts(const Device& device, v1::PortFacts& facts) {
  const auto& firmware = device.limits().fw_ver;
  if (firmware[0] != '\0') facts.set_firmware(firmware, strnlen(firmware, sizeof(firmware)));
  const absl::StatusOr<ibv_port_attr> port = device.QueryPort(facts.port());
  if (!port.ok()) return;
  facts.set_link_layer(IsInfiniBand(*port) ? "InfiniBand" : "Ethernet");
  facts.set_state(PortStateName(port->state));
  facts.set_active_mtu(MtuBytes(port->active_mtu));
  // On Ethernet the netdev knows better: older kernels turn anything above 40G into 100G for verbs.
  // A port that is down reports a placeholder.
  const std::optional<double> speed = LinkSpeedGbps(*port);
  if (speed && port->state != IBV_PORT_DOWN && (IsInfiniBand(*port) || !facts.has_speed_gbps())) {
    facts.set_speed_gbps(*speed);
  }
}

}  // namespace

v1::PortFacts VerbsHost::Describe(const std::string& name, int port, const Device* device,
                                  const std::optional<InterfaceSet>& default_routes) const {
  v1::PortFacts facts;
  facts.set_device(name);
  facts.set_port(port);
  AddSysfsFacts(options_.sysfs, facts);
  InterfaceSet interfaces;  // The port's netdev, and any VLANs on it.
  if (facts.has_netdev()) {
    if (const auto ifindex = options_.sysfs.Ifindex(facts.netdev())) interfaces.insert(*ifindex);
  }
  if (device != nullptr) {
    AddVerbsFacts(*device, facts);
    std::vector<GidEntry> table = device->QueryGids(port).value_or(std::vector<GidEntry>());
    MarkVlans(options_.sysfs, name, port, table);
    for (const GidEntry& gid : table) {
      if (gid.ifindex != 0) interfaces.insert(gid.ifindex);
    }
    if (const auto usable = UsableGids(table, {}); usable.ok()) {
      facts.set_gid_index(usable->front().index);
      for (const GidEntry& entry : *usable) {
        v1::Gid& gid = *facts.add_gids();
        gid.set_address(entry.address);
        gid.set_vlan(entry.vlan);
        gid.set_index(entry.index);
      }
    }
  }
  if (default_routes && !interfaces.empty()) {
    facts.set_default_route(std::any_of(interfaces.begin(), interfaces.end(), [&](uint32_t index) {
      return default_routes->contains(index);
    }));
  }
  return facts;
}

std::vector<v1::PortFacts> VerbsHost::ListPorts() {
  std::vector<std::string> names = verbs_.DeviceNames();
  std::erase_if(names, [this](const std::string& name) {
    return fnmatch(options_.device_glob.c_str(), name.c_str(), /*flags=*/0) != 0;
  });
  if (names.empty()) return {};
  std::sort(names.begin(), names.end());
  const std::optional<InterfaceSet> default_routes = options_.default_routes();
  std::vector<v1::PortFacts> ports;
  for (const std::string& name : names) {
    // A device that cannot be opened is still listed, so that a survey can say why.
    const std::unique_ptr<Device> device = Device::Open(verbs_, name).value_or(nullptr);
    const int count = device == nullptr ? 1 : device->limits().phys_port_cnt;
    for (int port = 1; port <= count; ++port) {
      ports.push_back(Describe(name, port, device.get(), default_routes));
    }
  }
  return ports;
}

OpenedPort VerbsHost::Open(const v1::PortFacts& port, uint32_t rail) {
  absl::StatusOr<std::unique_ptr<Device>> device = Device::Open(verbs_, port.device());
  if (!device.ok()) return {nullptr, device.status()};
  const absl::StatusOr<ibv_port_attr> attributes = (*device)->QueryPort(port.port());
  if (!attributes.ok()) return {nullptr, attributes.status()};
  const absl::Status usable = (*device)->CheckUsable(port.port(), *attributes);
  auto backend = OpenVerbsPort(*std::move(device), port, rail, options_.sysfs, placement_);
  if (!backend.ok()) return {nullptr, backend.status()};
  return {*std::move(backend), usable};
}

}  // namespace railcheck::agent
