#ifndef RAILCHECK_AGENT_HOST_SYSFS_H_
#define RAILCHECK_AGENT_HOST_SYSFS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "agent/verbs/gid.h"

namespace railcheck::agent {

// Facts about RDMA ports and netdevs. What cannot be read is unknown. Thread-safe.
class Sysfs {
 public:
  explicit Sysfs(std::string root) : root_(std::move(root)) {}

  std::string PortFolder(const std::string& device, int port) const;

  // The netdev that a port is built on, never a VLAN above it.
  std::optional<std::string> Netdev(const std::string& device, int port) const;
  std::optional<std::string> NetdevOfGid(const std::string& device, int port, uint32_t index) const;
  std::optional<std::string> PciAddress(const std::string& device) const;
  std::optional<std::string> Driver(const std::string& device) const;
  std::optional<int> NumaNode(const std::string& device) const;

  std::optional<double> SpeedGbps(const std::string& netdev) const;
  std::optional<uint32_t> Ifindex(const std::string& netdev) const;
  bool IsVlan(const std::string& netdev) const;
  std::optional<bool> IsUp(const std::string& netdev) const;
  std::optional<int64_t> Statistic(const std::string& netdev, const std::string& name) const;
  // Those that share a bond's load, by name. None for an active-backup bond, or any other netdev.
  std::vector<std::string> BondMembers(const std::string& netdev) const;

 private:
  std::string DeviceFolder(const std::string& device) const;
  std::string NetdevFolder(const std::string& netdev) const;

  std::string root_;
};

// Sets `vlan` in each entry of a port's GID table.
void MarkVlans(const Sysfs& sysfs, const std::string& device, int port,
               std::vector<GidEntry>& gids);

// A one-line file, without its newline.
std::optional<std::string> ReadLine(const std::string& path);
std::optional<int64_t> ReadNumber(const std::string& path);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_SYSFS_H_
