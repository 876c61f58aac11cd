#include "agent/host/driver_statistics.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>
#include <vector>

#include "agent/verbs/descriptor.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace railcheck::agent {

namespace {

absl::Status Ask(const std::string& netdev, void* command) {
  const Descriptor udp(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  netdev.copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_data = static_cast<char*>(command);
  if (udp.get() >= 0 && ioctl(udp.get(), SIOCETHTOOL, &request) == 0) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "the driver does not answer ethtool");
}

}  // namespace

absl::StatusOr<std::string> ReadDriverVersion(const std::string& netdev) {
  ethtool_drvinfo driver{.cmd = ETHTOOL_GDRVINFO};
  RETURN_IF_ERROR(Ask(netdev, &driver));
  if (driver.version[0] == '\0') return absl::NotFoundError("the driver gives no version");
  return Printable({driver.version, strnlen(driver.version, sizeof(driver.version))});
}

absl::StatusOr<DriverStatistics> ReadDriverStatistics(const std::string& netdev) {
  ethtool_drvinfo driver{.cmd = ETHTOOL_GDRVINFO};
  RETURN_IF_ERROR(Ask(netdev, &driver));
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
  RETURN_IF_ERROR(Ask(netdev, names));
  RETURN_IF_ERROR(Ask(netdev, values));
  if (names->len != values->n_stats) {
    return absl::AbortedError("the driver's set of statistics changed while it was read");
  }
  DriverStatistics statistics;
  for (size_t i = 0; i < names->len; ++i) {
    const char* name = reinterpret_cast<const char*>(names->data) + i * ETH_GSTRING_LEN;
    statistics[std::string(name, strnlen(name, ETH_GSTRING_LEN))] = values->data[i];
  }
  return statistics;
}

}  // namespace railcheck::agent
