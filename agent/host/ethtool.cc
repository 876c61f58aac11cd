#include "agent/host/ethtool.h"

#include <linux/ethtool_netlink.h>
#include <linux/genetlink.h>

#include <utility>

#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

absl::StatusOr<std::string> OnlyReply(Kernel& kernel, const NetlinkMessage& request) {
  ASSIGN_OR_RETURN(NetlinkReplies replies, kernel.Ask(request));
  if (replies.empty()) return absl::DataLossError("the kernel gave no answer");
  return std::move(replies.front());
}

// Whether a family lists its commands, and not this one. The list is numbered from 1.
bool LacksCommand(const Attributes& family, uint32_t command) {
  const Attributes commands = family.Nested(CTRL_ATTR_OPS);
  for (uint16_t i = 1; !commands.Bytes(i).empty(); ++i) {
    if (commands.Nested(i).Value<uint32_t>(CTRL_ATTR_OP_ID) == command) return false;
  }
  return !commands.Bytes(1).empty();
}

// An old kernel refuses a command with the same error as a driver does, so this tells them apart.
absl::StatusOr<uint16_t> EthtoolFamily(Kernel& kernel, uint32_t command) {
  NetlinkMessage request(NETLINK_GENERIC, GENL_ID_CTRL,
                         BytesOf(genlmsghdr{.cmd = CTRL_CMD_GETFAMILY, .version = 1}));
  const absl::StatusOr<std::string> reply =
      OnlyReply(kernel, request.PutText(CTRL_ATTR_FAMILY_NAME, ETHTOOL_GENL_NAME));
  if (!reply.ok() && !absl::IsNotFound(reply.status())) return reply.status();
  const std::string bytes = reply.value_or("");
  const Attributes attributes(bytes, sizeof(genlmsghdr));
  const std::optional<uint16_t> family = attributes.Value<uint16_t>(CTRL_ATTR_FAMILY_ID);
  if (!family) return absl::UnimplementedError("the kernel has no ethtool netlink interface");
  if (LacksCommand(attributes, command))
    return absl::UnimplementedError("it takes Linux 5.13 or later");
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
      .Put(ETHTOOL_A_MODULE_EEPROM_I2C_ADDRESS, BytesOf<uint8_t>(range.i2c_address));
  ASSIGN_OR_RETURN(const std::string reply, OnlyReply(kernel, request));
  return std::string{Attributes(reply, sizeof(genlmsghdr)).Bytes(ETHTOOL_A_MODULE_EEPROM_DATA)};
}

absl::StatusOr<std::string> AskForFec(Kernel& kernel, const std::string& netdev) {
  ASSIGN_OR_RETURN(const uint16_t family, EthtoolFamily(kernel, ETHTOOL_MSG_FEC_GET));
  return OnlyReply(kernel, Request(family, ETHTOOL_MSG_FEC_GET, ETHTOOL_A_FEC_HEADER, netdev,
                                   ETHTOOL_FLAG_STATS | ETHTOOL_FLAG_COMPACT_BITSETS));
}

}  // namespace

void ModuleReader::ReadUntil(std::chrono::steady_clock::time_point deadline) {
  const absl::StatusOr<uint16_t> family = EthtoolFamily(kernel_, ETHTOOL_MSG_MODULE_EEPROM_GET);
  finished_ = true;
  decoded_ = DecodeModule([&](EepromRange range) -> absl::StatusOr<std::string> {
    if (!family.ok()) return family.status();
    if (const auto known = bytes_.find(range); known != bytes_.end()) return known->second;
    if (std::chrono::steady_clock::now() >= deadline) {
      finished_ = false;
      return absl::DeadlineExceededError("it answers too slowly");
    }
    absl::StatusOr<std::string> bytes = ReadEeprom(kernel_, *family, netdev_, range);
    if (bytes.ok()) bytes_[range] = *bytes;
    if (bytes_.empty()) refusal_ = bytes.status();
    return bytes;
  });
  if (!decoded_.status.ok()) {
    decoded_.status =
        Cannot(decoded_.module ? "read all of the module" : "read the module", decoded_.status);
  }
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
