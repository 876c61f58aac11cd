#include "agent/host/sysfs.h"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace railcheck::agent {
namespace {

std::vector<std::string> Slaves(const Sysfs& sysfs, const std::string& netdev_folder) {
  std::vector<std::string> members = absl::StrSplit(
      sysfs.ReadLine(netdev_folder + "/bonding/slaves").value_or(""), ' ', absl::SkipEmpty());
  std::sort(members.begin(), members.end());
  return members;
}

std::vector<std::string> NetdevsBelow(const Sysfs& sysfs, const std::string& netdev_folder) {
  std::vector<std::string> below = Slaves(sysfs, netdev_folder);
  for (const std::string& entry : sysfs.NamesIn(netdev_folder)) {
    if (entry.starts_with("lower_")) below.emplace_back(absl::StripPrefix(entry, "lower_"));
  }
  return below;
}

// In switchdev mode a function also has a representor for each VF, whose port is as "pf0vf3".
std::optional<std::string> NetdevOfFunction(const Sysfs& sysfs, const std::string& function_folder,
                                            int dev_port) {
  for (const std::string& name : sysfs.NamesIn(function_folder + "/net")) {
    const std::string folder = absl::StrCat(function_folder, "/net/", name);
    if (sysfs.ReadNumber(folder + "/dev_port").value_or(0) == dev_port &&
        !absl::StrContains(sysfs.ReadLine(folder + "/phys_port_name").value_or(""), "pf")) {
      return name;
    }
  }
  return std::nullopt;
}

}  // namespace

bool IsPciAddress(const std::string& name) {
  const size_t size = name.size();
  return size >= 12 && name[size - 2] == '.' && name[size - 5] == ':' && name[size - 8] == ':';
}

std::string Sysfs::DeviceFolder(const std::string& device) const {
  return absl::StrCat(root_, "/class/infiniband/", device);
}

std::string Sysfs::NetdevFolder(const std::string& netdev) const {
  return absl::StrCat(root_, "/class/net/", netdev);
}

std::string Sysfs::PortFolder(const std::string& device, int port) const {
  return absl::StrCat(DeviceFolder(device), "/ports/", port);
}

std::vector<std::string> Sysfs::Devices(const std::string& glob) const {
  std::vector<std::string> names = NamesIn(DeviceFolder(""));
  std::erase_if(names, [&](const std::string& name) {
    return fnmatch(glob.c_str(), name.c_str(), /*flags=*/0) != 0;
  });
  return names;
}

std::vector<int> Sysfs::Ports(const std::string& device) const {
  std::vector<int> ports;
  for (const std::string& name : NamesIn(DeviceFolder(device) + "/ports")) {
    if (int port = 0; absl::SimpleAtoi(name, &port) && port > 0) ports.push_back(port);
  }
  std::sort(ports.begin(), ports.end());
  return ports.empty() ? std::vector<int>{1} : ports;
}

bool Sysfs::IsSoftware(const std::string& device) const {
  const std::string folder = DeviceFolder(device);
  return Exists(folder + "/parent") ||
         absl::StrContains(Resolved(folder).string(), "/devices/virtual/");
}

std::optional<std::string> Sysfs::NetdevOfGid(const std::string& device, int port,
                                              uint32_t index) const {
  return ReadLine(absl::StrCat(PortFolder(device, port), "/gid_attrs/ndevs/", index));
}

std::optional<std::string> Sysfs::Netdev(const std::string& device, int port) const {
  // The first GID names a bond where the PCI function would name one of its members.
  if (auto netdev = NetdevOfGid(device, port, 0); netdev && !IsVlan(*netdev)) return netdev;
  if (auto netdev = ReadLine(DeviceFolder(device) + "/parent")) return netdev;  // Soft-RoCE.
  return NetdevOfFunction(*this, DeviceFolder(device) + "/device", port - 1);
}

std::optional<std::string> Sysfs::PciAddress(const std::string& device) const {
  std::optional<std::string> name = LinkName(DeviceFolder(device) + "/device");
  if (name && !IsPciAddress(*name)) return std::nullopt;
  return name;
}

std::optional<std::string> Sysfs::Driver(const std::string& device) const {
  return LinkName(DeviceFolder(device) + "/device/driver");
}

std::optional<int> Sysfs::NumaNode(const std::string& device) const {
  const int64_t node = ReadNumber(DeviceFolder(device) + "/device/numa_node").value_or(-1);
  if (node < 0) return std::nullopt;
  return node;
}

std::optional<double> Sysfs::SpeedGbps(const std::string& netdev) const {
  // An unknown speed is -1, which older kernels print unsigned.
  const int64_t mbps = ReadNumber(NetdevFolder(netdev) + "/speed").value_or(-1);
  if (mbps <= 0 || mbps == UINT32_MAX || mbps == UINT16_MAX) return std::nullopt;
  return mbps / 1000.0;
}

std::optional<uint32_t> Sysfs::Ifindex(const std::string& netdev) const {
  return ReadNumber(NetdevFolder(netdev) + "/ifindex");
}

std::optional<bool> Sysfs::IsUp(const std::string& netdev) const {
  const std::optional<std::string> state = ReadLine(NetdevFolder(netdev) + "/operstate");
  if (!state || *state == "unknown") return std::nullopt;
  return *state == "up";
}

bool Sysfs::IsVirtual(const std::string& netdev) const {
  return absl::StrContains(Resolved(NetdevFolder(netdev)).string(), "/devices/virtual/");
}

DriverStatistics Sysfs::KernelBytes(const std::string& netdev) const {
  DriverStatistics statistics;
  for (const char* name : {"tx_bytes", "rx_bytes"}) {
    const auto bytes = ReadUnsigned(absl::StrCat(NetdevFolder(netdev), "/statistics/", name));
    if (bytes.ok()) statistics[name] = *bytes;
  }
  return statistics;
}

std::vector<std::string> Sysfs::BondMembers(const std::string& netdev) const {
  const std::string folder = NetdevFolder(netdev);
  if (ReadLine(folder + "/bonding/mode").value_or("").starts_with("active-backup")) return {};
  return Slaves(*this, folder);
}

std::vector<std::string> Sysfs::Wires(const std::string& netdev) const {
  std::set<std::string> seen;
  std::set<std::string> wires;
  for (std::vector<std::string> pending = {netdev}; !pending.empty();) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    if (!seen.insert(name).second) continue;
    const std::string folder = NetdevFolder(name);
    const std::vector<std::string> below = NetdevsBelow(*this, folder);
    pending.insert(pending.end(), below.begin(), below.end());
    if (!below.empty()) continue;
    const int dev_port = ReadNumber(folder + "/dev_port").value_or(0);
    wires.insert(NetdevOfFunction(*this, folder + "/device/physfn", dev_port).value_or(name));
  }
  if (wires.empty()) return {netdev};
  return {wires.begin(), wires.end()};
}

void MarkVlans(const Sysfs& sysfs, const std::string& device, int port,
               std::vector<GidEntry>& gids) {
  for (GidEntry& gid : gids) {
    const std::optional<std::string> netdev = sysfs.NetdevOfGid(device, port, gid.index);
    gid.vlan = netdev && sysfs.IsVlan(*netdev);
  }
}

bool Sysfs::IsVlan(const std::string& netdev) const {
  const std::vector<std::string> lines = LinesIn(NetdevFolder(netdev) + "/uevent");
  return std::find(lines.begin(), lines.end(), "DEVTYPE=vlan") != lines.end();
}

}  // namespace railcheck::agent
