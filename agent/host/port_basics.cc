#include "agent/host/port_basics.h"

#include <arpa/inet.h>

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace railcheck::agent {
namespace {

// From "4: ACTIVE".
std::optional<std::string> ReadState(const Sysfs& sysfs, const std::string& file) {
  constexpr const char* kStates[] = {"down", "down", "init", "armed", "active", "down"};
  const std::string text = sysfs.ReadLine(file).value_or("");
  size_t code = 0;
  if (!absl::SimpleAtoi(text.substr(0, text.find(':')), &code) || code >= std::size(kStates)) {
    return std::nullopt;
  }
  return kStates[code];
}

// From "2.5 Gb/sec (1X SDR)".
std::optional<double> ReadRate(const Sysfs& sysfs, const std::string& file) {
  const std::string text = sysfs.ReadLine(file).value_or("");
  double gbps = 0;
  if (absl::SimpleAtod(text.substr(0, text.find(" Gb/sec")), &gbps) && gbps > 0 && gbps < 1e6) {
    return gbps;
  }
  return std::nullopt;
}

std::vector<GidEntry> ReadGids(const Sysfs& sysfs, const std::string& port_folder) {
  std::vector<GidEntry> table;
  for (const std::string& slot : sysfs.NamesIn(port_folder + "/gids")) {
    GidEntry gid{.address = std::string(kGidBytes, '\0'), .roce_v2 = true};
    // The type of an empty slot cannot be read.
    if (!absl::SimpleAtoi(slot, &gid.index) ||
        sysfs.ReadLine(absl::StrCat(port_folder, "/gid_attrs/types/", slot)) != "RoCE v2") {
      continue;
    }
    const std::string text = sysfs.ReadLine(absl::StrCat(port_folder, "/gids/", slot)).value_or("");
    if (inet_pton(AF_INET6, text.c_str(), gid.address.data()) == 1) table.push_back(std::move(gid));
  }
  std::sort(table.begin(), table.end(),
            [](const GidEntry& a, const GidEntry& b) { return a.index < b.index; });
  return table;
}

}  // namespace

v1::PortFacts IdentifyPort(const Sysfs& sysfs, const std::string& device, int port) {
  v1::PortFacts facts;
  facts.set_device(device);
  facts.set_port(port);
  if (const auto address = sysfs.PciAddress(device)) facts.set_pci_address(*address);
  if (const auto driver = sysfs.Driver(device)) facts.set_driver(*driver);
  if (const auto node = sysfs.NumaNode(device)) facts.set_numa_node(*node);
  if (const auto netdev = sysfs.Netdev(device, port)) {
    facts.set_netdev(*netdev);
    if (const auto speed = sysfs.SpeedGbps(*netdev)) facts.set_speed_gbps(*speed);
    for (const std::string& name : sysfs.BondMembers(*netdev)) {
      v1::PortFacts::Member& member = *facts.add_members();
      member.set_netdev(name);
      if (const auto up = sysfs.IsUp(name)) member.set_up(*up);
      if (const auto speed = sysfs.SpeedGbps(name)) member.set_speed_gbps(*speed);
    }
  }
  return facts;
}

void AddGids(const Sysfs& sysfs, std::vector<GidEntry> table, v1::PortFacts& facts) {
  MarkVlans(sysfs, facts.device(), facts.port(), table);
  const absl::StatusOr<std::vector<GidEntry>> usable = UsableGids(table, {});
  if (!usable.ok()) return;
  facts.set_gid_index(usable->front().index);
  for (const GidEntry& entry : *usable) {
    v1::Gid& gid = *facts.add_gids();
    gid.set_address(entry.address);
    gid.set_vlan(entry.vlan);
    gid.set_index(entry.index);
  }
}

void AddLinkFromSysfs(const Sysfs& sysfs, v1::PortFacts& facts) {
  const std::string folder = sysfs.PortFolder(facts.device(), facts.port());
  if (const auto firmware = sysfs.ReadLine(sysfs.DeviceFolder(facts.device()) + "/fw_ver")) {
    facts.set_firmware(*firmware);
  }
  const std::optional<std::string> layer = sysfs.ReadLine(folder + "/link_layer");
  if (layer == "Ethernet" || layer == "InfiniBand") facts.set_link_layer(layer.value_or(""));
  if (const auto state = ReadState(sysfs, folder + "/state")) facts.set_state(*state);
  // As with verbs, an Ethernet netdev knows better, and a port that is down gives a placeholder.
  const std::optional<double> rate = ReadRate(sysfs, folder + "/rate");
  if (rate && facts.state() != "down" && (layer == "InfiniBand" || !facts.has_speed_gbps())) {
    facts.set_speed_gbps(*rate);
  }
  AddGids(sysfs, ReadGids(sysfs, folder), facts);
}

std::vector<v1::PortFacts> PortsInSysfs(const Sysfs& sysfs, const std::string& device_glob) {
  std::vector<v1::PortFacts> ports;
  for (const std::string& device : sysfs.Devices(device_glob)) {
    for (const int port : sysfs.Ports(device)) {
      AddLinkFromSysfs(sysfs, ports.emplace_back(IdentifyPort(sysfs, device, port)));
    }
  }
  return ports;
}

}  // namespace railcheck::agent
