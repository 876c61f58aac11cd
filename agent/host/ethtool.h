#ifndef RAILCHECK_AGENT_HOST_ETHTOOL_H_
#define RAILCHECK_AGENT_HOST_ETHTOOL_H_

#include <chrono>
#include <string>

#include "agent/host/eeprom.h"
#include "agent/host/kernel.h"

namespace railcheck::agent {

// The module in a netdev's cage. It needs CAP_NET_ADMIN. No read begins after `deadline`.
DecodedModule ReadModule(Kernel& kernel, const std::string& netdev,
                         std::chrono::steady_clock::time_point deadline);

// Those of `fec_uncorrectable_blocks` and `fec_corrected_bits` that the driver offers. A driver or
// a kernel that has none is no error.
absl::StatusOr<DriverStatistics> ReadFecStatistics(Kernel& kernel, const std::string& netdev);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_ETHTOOL_H_
