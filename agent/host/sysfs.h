#ifndef RAILCHECK_AGENT_HOST_SYSFS_H_
#define RAILCHECK_AGENT_HOST_SYSFS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "agent/host/driver_statistics.h"
#include "agent/host/files.h"
#include "agent/verbs/gid.h"

namespace railcheck::agent {

// Facts about RDMA ports and netdevs. What cannot be read is unknown. Thread-safe.
class Sysfs : public FileReader {
 public:
  // On this machine's file system.
  explicit Sysfs(std::string root) : root_(std::move(root)) {}
  explicit Sysfs(std::shared_ptr<const Files> files, std::string root = "/sys")
      : FileReader(std::move(files)), root_(std::move(root)) {}

  const std::string& root() const { return root_; }
  std::string DeviceFolder(const std::string& device) const;
  std::string PortFolder(const std::string& device, int port) const;
  std::string NetdevFolder(const std::string& netdev) const;

  // The RDMA devices that match, by name.
  std::vector<std::string> Devices(const std::string& glob) const;
  // Port 1, if the device lists none.
  std::vector<int> Ports(const std::string& device) const;
  // Whether it is known to be no NIC, as Soft-RoCE is.
  bool IsSoftware(const std::string& device) const;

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
  // Whether it is known to have no hardware, as a veth.
  bool IsVirtual(const std::string& netdev) const;
  // The kernel's own `tx_bytes` and `rx_bytes`. RDMA on a real NIC passes them by.
  DriverStatistics KernelBytes(const std::string& netdev) const;
  // Those that share a bond's load, by name. None for an active-backup bond, or any other netdev.
  std::vector<std::string> BondMembers(const std::string& netdev) const;
  // The netdevs whose cables carry this one's traffic, by name, and never none: itself, or what is
  // below a bond or a VLAN, with each VF replaced by its physical function.
  std::vector<std::string> Wires(const std::string& netdev) const;

 private:
  std::string root_;
};

// Sets `vlan` in each entry of a port's GID table.
void MarkVlans(const Sysfs& sysfs, const std::string& device, int port,
               std::vector<GidEntry>& gids);

// As "0000:17:00.0".
bool IsPciAddress(const std::string& name);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_SYSFS_H_
