#ifndef RAILCHECK_AGENT_HOST_DRIVER_STATISTICS_H_
#define RAILCHECK_AGENT_HOST_DRIVER_STATISTICS_H_

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"

namespace railcheck::agent {

using DriverStatistics = std::map<std::string, uint64_t>;

// What `ethtool -S` prints, and the version that `ethtool -i` does. Neither needs a privilege.
absl::StatusOr<DriverStatistics> ReadDriverStatistics(const std::string& netdev);
absl::StatusOr<std::string> ReadDriverVersion(const std::string& netdev);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_DRIVER_STATISTICS_H_
