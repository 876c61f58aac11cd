#ifndef RAILCHECK_AGENT_HOST_DRIVER_STATISTICS_H_
#define RAILCHECK_AGENT_HOST_DRIVER_STATISTICS_H_

#include <cstdint>
#include <map>
#include <string>

namespace railcheck::agent {

// What `ethtool -S` prints. Empty if the driver has none. It needs no privilege.
std::map<std::string, uint64_t> ReadDriverStatistics(const std::string& netdev);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_DRIVER_STATISTICS_H_
