#include "agent/host/sysfs.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace railcheck::agent {
namespace {

// The last part of what a symbolic link points to.
std::optional<std::string> LinkName(const std::string& path) {
  std::error_code error;
  const std::filesystem::path target = std::filesystem::read_symlink(path, error);
  if (error) return std::nullopt;
  return target.filename().string();
}

// As "0000:17:00.0".
bool IsPciAddress(const std::string& name) {
  const size_t size = name.size();
  return size >= 12 && name[size - 2] == '.' && name[size - 5] == ':' && name[size - 8] == ':';
}

}  // namespace

std::optional<std::string> ReadLine(const std::string& path) {
  std::ifstream file(path);
  std::string line;
  if (!std::getline(file, line)) return std::nullopt;
  absl::StripAsciiWhitespace(&line);
  if (line.empty()) return std::nullopt;
  return line;
}

std::optional<int64_t> ReadNumber(const std::string& path) {
  int64_t number = 0;
  if (!absl::SimpleAtoi(ReadLine(path).value_or(""), &number)) return std::nullopt;
  return number;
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

std::optional<std::string> Sysfs::NetdevOfGid(const std::string& device, int port,
                                              uint32_t index) const {
  return ReadLine(absl::StrCat(PortFolder(device, port), "/gid_attrs/ndevs/", index));
}

std::optional<std::string> Sysfs::Netdev(const std::string& device, int port) const {
  // The first GID names a bond where the PCI function would name one of its members.
  if (auto netdev = NetdevOfGid(device, port, 0); netdev && !IsVlan(*netdev)) return netdev;
  if (auto netdev = ReadLine(DeviceFolder(device) + "/parent")) return netdev;  // Soft-RoCE.
  std::optional<std::string> first;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(DeviceFolder(device) + "/device/net", error), end;
       !error && entry != end; entry.increment(error)) {
    if (ReadNumber(entry->path() / "dev_port").value_or(0) != port - 1) continue;
    const std::string name = entry->path().filename();
    if (!first || name < *first) first = name;
  }
  return first;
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

std::optional<int64_t> Sysfs::Statistic(const std::string& netdev, const std::string& name) const {
  return ReadNumber(absl::StrCat(NetdevFolder(netdev), "/statistics/", name));
}

std::vector<std::string> Sysfs::BondMembers(const std::string& netdev) const {
  const std::string folder = NetdevFolder(netdev) + "/bonding/";
  if (ReadLine(folder + "mode").value_or("").starts_with("active-backup")) return {};
  std::vector<std::string> members =
      absl::StrSplit(ReadLine(folder + "slaves").value_or(""), ' ', absl::SkipEmpty());
  std::sort(members.begin(), members.end());
  return members;
}

void MarkVlans(const Sysfs& sysfs, const std::string& device, int port,
               std::vector<GidEntry>& gids) {
  for (GidEntry& gid : gids) {
    const std::optional<std::string> netdev = sysfs.NetdevOfGid(device, port, gid.index);
    gid.vlan = netdev && sysfs.IsVlan(*netdev);
  }
}

bool Sysfs::IsVlan(const std::string& netdev) const {
  std::ifstream file(NetdevFolder(netdev) + "/uevent");
  for (std::string line; std::getline(file, line);) {
    if (line == "DEVTYPE=vlan") return true;
  }
  return false;
}

}  // namespace railcheck::agent
