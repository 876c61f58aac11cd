#include "agent/host/driver_statistics.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cstring>
#include <vector>

#include "agent/verbs/descriptor.h"

namespace railcheck::agent {

namespace {

bool Ask(const Descriptor& socket, const std::string& netdev, void* command) {
  ifreq request{};
  netdev.copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_data = static_cast<char*>(command);
  return ioctl(socket.get(), SIOCETHTOOL, &request) == 0;
}

}  // namespace

std::map<std::string, uint64_t> ReadDriverStatistics(const std::string& netdev) {
  const Descriptor udp(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ethtool_drvinfo driver{.cmd = ETHTOOL_GDRVINFO};
  if (!Ask(udp, netdev, &driver)) return {};
  // The kernel writes as many as there are by then, and a change of channels adds some.
  const size_t room = 4 * size_t{driver.n_stats} + 4096;
  std::vector<uint32_t> name_words((sizeof(ethtool_gstrings) + room * ETH_GSTRING_LEN) /
                                   sizeof(uint32_t));
  std::vector<uint64_t> value_words(sizeof(ethtool_stats) / sizeof(uint64_t) + room);
  auto* names = reinterpret_cast<ethtool_gstrings*>(name_words.data());
  auto* values = reinterpret_cast<ethtool_stats*>(value_words.data());
  names->cmd = ETHTOOL_GSTRINGS;
  names->string_set = ETH_SS_STATS;
  values->cmd = ETHTOOL_GSTATS;
  if (!Ask(udp, netdev, names) || !Ask(udp, netdev, values) || names->len != values->n_stats)
    return {};
  std::map<std::string, uint64_t> statistics;
  for (size_t i = 0; i < names->len; ++i) {
    const char* name = reinterpret_cast<const char*>(names->data) + i * ETH_GSTRING_LEN;
    statistics[std::string(name, strnlen(name, ETH_GSTRING_LEN))] = values->data[i];
  }
  return statistics;
}

}  // namespace railcheck::agent
