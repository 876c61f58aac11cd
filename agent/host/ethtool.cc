#include "agent/host/ethtool.h"

#include <linux/ethtool_netlink.h>
#include <linux/genetlink.h>

#include <utility>

#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

constexpr uint8_t kModuleI2cAddress = 0x50;

absl::StatusOr<std::string> OnlyReply(Kernel& kernel, const NetlinkMessage& request) {
  ASSIGN_OR_RETURN(NetlinkReplies replies, kernel.Ask(request));
  if (replies.empty()) return absl::DataLossError("the kernel gave no answer");
  return std::move(replies.front());
}

absl::StatusOr<uint16_t> EthtoolFamily(Kernel& kernel) {
  NetlinkMessage request(NETLINK_GENERIC, GENL_ID_CTRL,
                         BytesOf(genlmsghdr{.cmd = CTRL_CMD_GETFAMILY, .version = 1}));
  const absl::StatusOr<std::string> reply =
      OnlyReply(kernel, request.PutText(CTRL_ATTR_FAMILY_NAME, ETHTOOL_GENL_NAME));
  if (!reply.ok() && !absl::IsNotFound(reply.status())) return reply.status();
  const std::optional<uint16_t> family =
      Attributes(reply.value_or(""), sizeof(genlmsghdr)).Value<uint16_t>(CTRL_ATTR_FAMILY_ID);
  if (!family) return absl::UnimplementedError("the kernel has no ethtool netlink interface");
  return *family;
}

NetlinkMessage Request(uint16_t family, uint8_t command, uint16_t header_type,
                       const std::string& netdev, uint32_t flags) {
  NetlinkMessage request(NETLINK_GENERIC, family,
                         BytesOf(genlmsghdr{.cmd = command, .version = ETHTOOL_GENL_VERSION}));
  request.Nest(header_type, [&](NetlinkMessage& header) {
    header.PutText(ETHTOOL_A_HEADER_DEV_NAME, netdev).Put(ETHTOOL_A_HEADER_FLAGS, BytesOf(flags));
  });
  return request;
}

absl::StatusOr<std::string> ReadEeprom(Kernel& kernel, uint16_t family, const std::string& netdev,
                                       EepromRange range) {
  NetlinkMessage request =
      Request(family, ETHTOOL_MSG_MODULE_EEPROM_GET, ETHTOOL_A_MODULE_EEPROM_HEADER, netdev, 0);
  request.Put(ETHTOOL_A_MODULE_EEPROM_OFFSET, BytesOf<uint32_t>(range.offset))
      .Put(ETHTOOL_A_MODULE_EEPROM_LENGTH, BytesOf<uint32_t>(range.length))
      .Put(ETHTOOL_A_MODULE_EEPROM_PAGE, BytesOf<uint8_t>(range.page))
      .Put(ETHTOOL_A_MODULE_EEPROM_I2C_ADDRESS, BytesOf(kModuleI2cAddress));
  ASSIGN_OR_RETURN(const std::string reply, OnlyReply(kernel, request));
  return std::string{Attributes(reply, sizeof(genlmsghdr)).Bytes(ETHTOOL_A_MODULE_EEPROM_DATA)};
}

absl::StatusOr<std::string> AskForFec(Kernel& kernel, const std::string& netdev) {
  ASSIGN_OR_RETURN(const uint16_t family, EthtoolFamily(kernel));
  return OnlyReply(kernel, Request(family, ETHTOOL_MSG_FEC_GET, ETHTOOL_A_FEC_HEADER, netdev,
                                   ETHTOOL_FLAG_STATS | ETHTOOL_FLAG_COMPACT_BITSETS));
}

}  // namespace

DecodedModule ReadModule(Kernel& kernel, const std::string& netdev,
                         std::chrono::steady_clock::time_point deadline) {
  const absl::StatusOr<uint16_t> family = EthtoolFamily(kernel);
  DecodedModule decoded = DecodeModule([&](EepromRange range) -> absl::StatusOr<std::string> {
    RETURN_IF_ERROR(family.status());
    if (std::chrono::steady_clock::now() >= deadline) {
      return absl::DeadlineExceededError("this host's modules answer too slowly");
    }
    return ReadEeprom(kernel, *family, netdev, range);
  });
  if (!decoded.status.ok()) {
    decoded.status =
        Cannot(decoded.module ? "read all of the module" : "read the module", decoded.status);
  }
  return decoded;
}

absl::StatusOr<DriverStatistics> ReadFecStatistics(Kernel& kernel, const std::string& netdev) {
  const absl::StatusOr<std::string> reply = AskForFec(kernel, netdev);
  // Kernels before 5.13 refuse the command, or its flag.
  if (absl::IsUnimplemented(reply.status()) || absl::IsInvalidArgument(reply.status())) {
    return DriverStatistics();
  }
  if (!reply.ok()) return Cannot("read the FEC statistics", reply.status());
  // Each is an array: the total, and then the lanes.
  const Attributes arrays = Attributes(*reply, sizeof(genlmsghdr)).Nested(ETHTOOL_A_FEC_STATS);
  DriverStatistics statistics;
  if (const auto blocks = arrays.Value<uint64_t>(ETHTOOL_A_FEC_STAT_UNCORR)) {
    statistics["fec_uncorrectable_blocks"] = *blocks;
  }
  if (const auto bits = arrays.Value<uint64_t>(ETHTOOL_A_FEC_STAT_CORR_BITS)) {
    statistics["fec_corrected_bits"] = *bits;
  }
  return statistics;
}

}  // namespace railcheck::agent
