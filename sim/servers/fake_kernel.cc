#include "sim/servers/fake_kernel.h"

#include <arpa/inet.h>
#include <linux/ethtool_netlink.h>
#include <linux/fib_rules.h>
#include <linux/genetlink.h>
#include <linux/rtnetlink.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/rdma_netlink.h>

#include <algorithm>
#include <thread>

#include "common/status_macros.h"

namespace railcheck::sim {

using agent::Attributes;
using agent::BytesOf;
using agent::DriverStatistics;
using agent::EepromRange;
using agent::LldpHearing;
using agent::NetlinkMessage;
using agent::NetlinkReplies;
using agent::Process;

namespace {

constexpr uint16_t kEthtoolFamily = 21;

absl::Status NotSupported() { return absl::UnimplementedError("Operation not supported"); }
absl::Status NotPermitted() { return absl::PermissionDeniedError("Operation not permitted"); }

template <typename Header>
NetlinkMessage ReplyWith(const Header& header) {
  return NetlinkMessage(0, 0, BytesOf(header));
}

NetlinkReplies Only(const NetlinkMessage& reply) { return {std::string{reply.payload()}}; }

std::string AddressBytes(const std::string& text) {
  const bool ipv6 = text.find(':') != std::string::npos;
  std::string bytes(ipv6 ? 16 : 4, '\0');
  inet_pton(ipv6 ? AF_INET6 : AF_INET, text.c_str(), bytes.data());
  return bytes;
}

absl::StatusOr<NetlinkReplies> DcbOf(const FakeKernel::Netdev& netdev) {
  if (!netdev.pfc) return NotSupported();
  const ieee_pfc pfc{.pfc_cap = 8, .pfc_en = *netdev.pfc};
  NetlinkMessage reply = ReplyWith(dcbmsg{});
  reply.Put(DCB_ATTR_DCBX, BytesOf(netdev.dcbx));
  return Only(reply.Nest(DCB_ATTR_IEEE, [&](NetlinkMessage& ieee) {
    ieee.Put(DCB_ATTR_IEEE_PFC, BytesOf(pfc))
        .Nest(DCB_ATTR_IEEE_APP_TABLE, [&](NetlinkMessage& table) {
          for (const dcb_app& app : netdev.apps) table.Put(DCB_ATTR_IEEE_APP, BytesOf(app));
        });
  }));
}

std::string ResourceReply(const FakeKernel::Resource& resource, bool queue_pair) {
  const auto fill = [&](NetlinkMessage& entry) {
    entry.Put(RDMA_NLDEV_ATTR_RES_PDN, BytesOf(resource.domain));
    if (queue_pair) {
      const uint8_t type = resource.is_reliable ? IB_UVERBS_QPT_RC : IB_UVERBS_QPT_UC;
      entry.Put(RDMA_NLDEV_ATTR_PORT_INDEX, BytesOf(resource.port))
          .Put(RDMA_NLDEV_ATTR_RES_TYPE, BytesOf(type));
    }
    if (!queue_pair) entry.Put(RDMA_NLDEV_ATTR_RES_USECNT, BytesOf(resource.uses));
    if (resource.of_kernel) entry.PutText(RDMA_NLDEV_ATTR_RES_KERN_NAME, "ib_core");
    if (resource.thread != 0) entry.Put(RDMA_NLDEV_ATTR_RES_PID, BytesOf(resource.thread));
  };
  NetlinkMessage reply(0, 0, "");
  reply.Nest(
      queue_pair ? RDMA_NLDEV_ATTR_RES_QP : RDMA_NLDEV_ATTR_RES_PD, [&](NetlinkMessage& table) {
        table.Nest(queue_pair ? RDMA_NLDEV_ATTR_RES_QP_ENTRY : RDMA_NLDEV_ATTR_RES_PD_ENTRY, fill);
      });
  return std::string{reply.payload()};
}

}  // namespace

FakeEeprom FakeEeprom::Sff8636() {
  FakeEeprom eeprom;
  eeprom.PutByte(0, 0, 0x11);
  eeprom.PutWords(0, 22, {41 * 256 + 128});
  eeprom.PutWords(0, 34, {5012, 5012, 5012, 5012});
  eeprom.PutWords(0, 42, {4000, 4000, 4000, 4000});
  eeprom.PutWords(0, 50, {10000, 10000, 10000, 10000});
  eeprom.Put(0, 148, "ACME OPTICS     ");
  eeprom.Put(0, 168, "Q28-SR4         ");
  eeprom.Put(0, 196, "SN0001          ");
  eeprom.PutByte(0, 220, 0x0c);
  eeprom.PutWords(3, 128, {75 * 256, -5 * 256, 70 * 256, 0});
  eeprom.PutWords(3, 176, {31623, 100, 19953, 1000});
  eeprom.PutWords(3, 192, {39811, 1000, 25119, 1995});
  return eeprom;
}

FakeEeprom FakeEeprom::Cmis() {
  FakeEeprom eeprom;
  eeprom.PutByte(0, 0, 0x19);
  eeprom.PutWords(0, 14, {41 * 256 + 128});
  eeprom.PutByte(0, 88, 0x84);
  eeprom.Put(0, 129, "ACME OPTICS     ");
  eeprom.Put(0, 148, "OSFP-DR4        ");
  eeprom.Put(0, 166, "SN0002          ");
  eeprom.PutByte(0, 212, 0x04);
  eeprom.PutByte(1, 159, 0x03);
  eeprom.PutByte(1, 160, 0x0f);
  eeprom.PutByte(1, 176, 0x01);
  eeprom.PutWords(2, 128, {75 * 256, -5 * 256, 70 * 256, 0});
  eeprom.PutWords(2, 176, {39811, 1000, 25119, 1995});
  eeprom.PutWords(2, 192, {31623, 100, 19953, 1000});
  eeprom.PutWords(0x11, 154, {10000, 10000, 10000, 10000});
  eeprom.PutWords(0x11, 170, {2000, 2000, 2000, 2000});
  eeprom.PutWords(0x11, 186, {5012, 5012, 5012, 5012});
  return eeprom;
}

FakeEeprom FakeEeprom::Sff8472() {
  FakeEeprom eeprom;
  eeprom.PutByte(0, 0, 0x03);
  eeprom.Put(0, 20, "ACME OPTICS     ");
  eeprom.Put(0, 40, "S28-SR          ");
  eeprom.Put(0, 68, "SN0003          ");
  eeprom.PutByte(0, 92, 0x68);
  eeprom.PutWords(kSfpMonitors, 0, {75 * 256, -5 * 256, 70 * 256, 0});
  eeprom.PutWords(kSfpMonitors, 24, {39811, 1000, 25119, 1995, 31623, 100, 19953, 1000});
  eeprom.PutWords(kSfpMonitors, 96, {41 * 256 + 128, 33000, 4000, 10000, 5012});
  return eeprom;
}

void FakeEeprom::Put(int page, int offset, absl::string_view bytes) {
  pages[page].resize(256);
  bytes.copy(&pages[page][offset], bytes.size());
}

void FakeEeprom::PutWords(int page, int offset, const std::vector<int>& words) {
  for (const int word : words) {
    Put(page, offset, BytesOf(htons(word)));
    offset += 2;
  }
}

absl::StatusOr<std::string> FakeEeprom::Read(EepromRange range) const {
  const int end = range.offset + range.length;
  const bool legal = range.offset < 128 ? range.page == 0 && end <= 128 : end <= 256;
  const int page = range.i2c_address == agent::kSfpMonitorsI2cAddress ? kSfpMonitors : range.page;
  if (!legal || !pages.contains(page)) return absl::InvalidArgumentError("Invalid argument");
  return pages.at(page).substr(range.offset, range.length);
}

void FakeKernel::AddAddress(uint32_t ifindex, const std::string& address, uint8_t prefix_length) {
  addresses_.emplace_back(ReplyWith(ifaddrmsg{.ifa_prefixlen = prefix_length, .ifa_index = ifindex})
                              .Put(IFA_ADDRESS, AddressBytes(address))
                              .payload());
}

void FakeKernel::AddSourceRule(const std::string& address, uint8_t prefix_length, uint32_t table) {
  rules_.emplace_back(ReplyWith(fib_rule_hdr{.src_len = prefix_length, .action = FR_ACT_TO_TBL})
                          .Put(FRA_TABLE, BytesOf(table))
                          .Put(FRA_SRC, AddressBytes(address))
                          .payload());
}

absl::StatusOr<NetlinkReplies> FakeKernel::Ask(const NetlinkMessage& request) {
  if (request.protocol() == NETLINK_RDMA) return AskRdma(request);
  return request.protocol() == NETLINK_ROUTE ? AskRoute(request) : AskGeneric(request);
}

absl::StatusOr<NetlinkReplies> FakeKernel::AskRdma(const NetlinkMessage& request) {
  const std::lock_guard lock(rdma_mutex);
  if (rdma_devices.empty()) return absl::InvalidArgumentError("Protocol not supported");
  NetlinkReplies replies;
  const int command = RDMA_NL_GET_OP(request.header().nlmsg_type);
  if (command == RDMA_NLDEV_CMD_GET) {
    for (const RdmaDevice& device : rdma_devices) {
      replies.emplace_back(NetlinkMessage(0, 0, "")
                               .Put(RDMA_NLDEV_ATTR_DEV_INDEX, BytesOf<uint32_t>(replies.size()))
                               .PutText(RDMA_NLDEV_ATTR_DEV_NAME, device.name)
                               .payload());
    }
    return replies;
  }
  const RdmaDevice& device = rdma_devices.at(
      Attributes(request.payload()).Value<uint32_t>(RDMA_NLDEV_ATTR_DEV_INDEX).value_or(-1));
  const bool pairs = command == RDMA_NLDEV_CMD_RES_QP_GET;
  queue_pair_dumps += pairs;
  for (const Resource& resource : pairs ? device.queue_pairs : device.domains) {
    if (replies.size() == request.most_replies()) break;
    replies.push_back(ResourceReply(resource, pairs));
  }
  return replies;
}

absl::StatusOr<Process> FakeKernel::ProcessOf(uint32_t thread) {
  if (!threads.contains(thread)) return absl::NotFoundError("the thread has ended");
  return threads.at(thread);
}

absl::StatusOr<NetlinkReplies> FakeKernel::AskRoute(const NetlinkMessage& request) {
  switch (request.header().nlmsg_type) {
    case RTM_GETADDR:
      return addresses_;
    case RTM_GETRULE:
      return rules_;
    case RTM_GETLINK:
      return Only(ReplyWith(ifinfomsg{}));
    case RTM_GETDCB:
      return DcbOf(netdevs.at(
          std::string{Attributes(request.payload(), sizeof(dcbmsg)).Text(DCB_ATTR_IFNAME)}));
    case RTM_GETROUTE:
      for (const auto& [destination, ifindex] : routes) {
        if (Attributes(request.payload(), sizeof(rtmsg)).Bytes(RTA_DST) ==
            AddressBytes(destination)) {
          return Only(ReplyWith(rtmsg{}).Put(RTA_OIF, BytesOf(ifindex)));
        }
      }
      return absl::UnavailableError("Network is unreachable");
    default:
      return NotSupported();
  }
}

absl::StatusOr<NetlinkReplies> FakeKernel::AskGeneric(const NetlinkMessage& request) {
  NetlinkMessage reply = ReplyWith(genlmsghdr{});
  if (request.header().nlmsg_type != kEthtoolFamily) {
    return Only(reply.Put(CTRL_ATTR_FAMILY_ID, BytesOf(kEthtoolFamily)));
  }
  const Attributes asked(request.payload(), sizeof(genlmsghdr));
  // Every command has its header under this number.
  const Attributes header = asked.Nested(ETHTOOL_A_FEC_HEADER);
  const Netdev& netdev = netdevs.at(std::string{header.Text(ETHTOOL_A_HEADER_DEV_NAME)});
  if (request.payload()[0] == ETHTOOL_MSG_FEC_GET) {
    RETURN_IF_ERROR(netdev.uncorrectable_blocks.status());
    const uint64_t total_and_lanes[] = {*netdev.uncorrectable_blocks, 1, 1};
    return Only(reply.Nest(ETHTOOL_A_FEC_STATS, [&](NetlinkMessage& statistics) {
      statistics.Put(ETHTOOL_A_FEC_STAT_UNCORR, BytesOf(total_and_lanes))
          .Put(ETHTOOL_A_FEC_STAT_CORR_BITS, "");
    }));
  }
  if (!privileged) return NotPermitted();
  RETURN_IF_ERROR(netdev.module_error);
  std::this_thread::sleep_for(netdev.module_delay);
  if (const auto count = module_reads.find(std::string{header.Text(ETHTOOL_A_HEADER_DEV_NAME)});
      count != module_reads.end())
    ++count->second;
  if (!netdev.module) return absl::UnknownError("Input/output error");
  const EepromRange range = {asked.Value<uint8_t>(ETHTOOL_A_MODULE_EEPROM_PAGE).value_or(0xff),
                             asked.Value<int32_t>(ETHTOOL_A_MODULE_EEPROM_OFFSET).value_or(0),
                             asked.Value<int32_t>(ETHTOOL_A_MODULE_EEPROM_LENGTH).value_or(0),
                             asked.Value<uint8_t>(ETHTOOL_A_MODULE_EEPROM_I2C_ADDRESS).value_or(0)};
  ASSIGN_OR_RETURN(std::string bytes, netdev.module->Read(range));
  if (netdev.misreads_flat_bit && range.page > 0 && bytes.size() > 8 && (bytes[2] & 4) != 0)
    std::fill(bytes.begin() + 8, bytes.end(), '\0');
  return Only(reply.Put(ETHTOOL_A_MODULE_EEPROM_DATA, bytes));
}

absl::StatusOr<std::string> FakeKernel::Sysctl(const std::string& path) {
  if (!sysctls.contains(path)) return absl::NotFoundError("cannot read " + path);
  return sysctls.at(path);
}

absl::StatusOr<DriverStatistics> FakeKernel::Statistics(const std::string& netdev) {
  return netdevs.at(netdev).statistics;
}

absl::StatusOr<std::string> FakeKernel::DriverVersion(const std::string& /*netdev*/) {
  return Sysctl("kernel/osrelease");
}

absl::StatusOr<LldpHearing> FakeKernel::Lldp(const std::string& netdev) {
  if (!privileged) return NotPermitted();
  return netdevs.at(netdev).lldp;
}

}  // namespace railcheck::sim
