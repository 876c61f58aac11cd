#ifndef RAILCHECK_AGENT_HOST_IP_SETUP_H_
#define RAILCHECK_AGENT_HOST_IP_SETUP_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/host/kernel.h"
#include "agent/host/sysfs.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// The host's addresses and routing rules, read once for all of its ports.
class IpSetup {
 public:
  // `controller` is its IP address, or empty if there is none. The other two outlive this.
  IpSetup(const Sysfs& sysfs, Kernel& kernel, const std::string& controller);

  // Requires a port with a netdev.
  void AddTo(v1::PortFacts& port) const;

 private:
  struct Address {
    uint32_t ifindex = 0;
    std::string bytes;  // 4 or 16.
    int prefix_length = 0;
  };
  // One that selects a table beyond the standard three.
  struct Rule {
    Address source;
    std::string output_netdev;
  };

  static absl::StatusOr<std::vector<Address>> ReadAddresses(Kernel& kernel);
  static absl::StatusOr<std::vector<Rule>> ReadRules(Kernel& kernel);

  absl::StatusOr<std::vector<std::string>> AddressesOf(const std::string& netdev) const;
  absl::StatusOr<uint32_t> ArpSetting(const std::string& netdev, const std::string& name) const;
  absl::StatusOr<bool> IsSourceRouted(const std::string& netdev) const;
  absl::StatusOr<bool> LeavesThrough(const absl::StatusOr<uint32_t>& ifindex,
                                     const v1::PortFacts& port) const;

  const Sysfs& sysfs_;
  Kernel& kernel_;
  const absl::StatusOr<std::vector<Address>> addresses_;
  const absl::StatusOr<std::vector<Rule>> rules_;
  std::optional<absl::StatusOr<uint32_t>> towards_controller_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_IP_SETUP_H_
