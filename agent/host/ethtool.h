#ifndef RAILCHECK_AGENT_HOST_ETHTOOL_H_
#define RAILCHECK_AGENT_HOST_ETHTOOL_H_

#include <chrono>
#include <map>
#include <string>
#include <utility>

#include "agent/host/eeprom.h"
#include "agent/host/kernel.h"

namespace railcheck::agent {

// Reads the module in a netdev's cage. It needs CAP_NET_ADMIN.
class ModuleReader {
 public:
  ModuleReader(Kernel& kernel, std::string netdev) : kernel_(kernel), netdev_(std::move(netdev)) {}

  // No read begins after `deadline`. A later call goes on where this one stopped.
  void ReadUntil(std::chrono::steady_clock::time_point deadline);

  bool finished() const { return finished_; }
  const DecodedModule& decoded() const { return decoded_; }
  // The driver's own answer, if it gave no byte at all.
  const absl::Status& refusal() const { return refusal_; }

 private:
  Kernel& kernel_;
  std::string netdev_;
  std::map<EepromRange, std::string> bytes_;
  bool finished_ = false;
  DecodedModule decoded_;
  absl::Status refusal_;
};

// Those of `fec_uncorrectable_blocks` and `fec_corrected_bits` that the driver offers. A driver or
// a kernel that has none is no error.
absl::StatusOr<DriverStatistics> ReadFecStatistics(Kernel& kernel, const std::string& netdev);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_ETHTOOL_H_
