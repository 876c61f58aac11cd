#include "agent/probe/trace_socket.h"

#include <arpa/inet.h>
#include <infiniband/verbs.h>
#include <net/if.h>
#include <netinet/icmp6.h>
#include <netinet/in.h>
#include <netinet/ip_icmp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

// These need the types above.
#include <linux/errqueue.h>
#include <linux/in6.h>

#include <bit>

#include "absl/strings/str_cat.h"
#include "agent/verbs/gid.h"
#include "common/status_macros.h"

namespace railcheck::agent {

namespace {

constexpr size_t kPayloadBytes = 16;  // The header, and a checksum that no NIC accepts.
constexpr uint32_t kAnyQueuePair = 0xfffffe;

// The BTH of a packet in the middle of an RDMA write. Its sequence number is the time to live.
std::array<uint8_t, 12> TransportHeaderOf(const TracePacket& packet) {
  constexpr uint32_t kWriteMiddleInDefaultPartition = 0x0740ffff;
  const std::array<uint32_t, 3> words = {
      htonl(kWriteMiddleInDefaultPartition),
      htonl((packet.queue_pair == 0 ? kAnyQueuePair : packet.queue_pair) & 0xffffff),
      htonl(packet.ttl)};
  return std::bit_cast<std::array<uint8_t, 12>>(words);
}

union Address {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;
};

Address AddressOf(const std::string& gid, uint16_t port, uint32_t ifindex) {
  Address address{.v6 = {}};
  if (IsIpv4(gid)) {
    address.v4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    std::memcpy(&address.v4.sin_addr, &gid[kGidBytes - sizeof(in_addr)], sizeof(in_addr));
  } else {
    address.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_scope_id = ifindex};
    std::memcpy(&address.v6.sin6_addr, gid.data(), kGidBytes);
  }
  return address;
}

std::string TextOf(const Address& address) {
  char text[INET6_ADDRSTRLEN] = {};
  if (address.any.sa_family == AF_INET)
    inet_ntop(AF_INET, &address.v4.sin_addr, text, sizeof(text));
  if (address.any.sa_family == AF_INET6)
    inet_ntop(AF_INET6, &address.v6.sin6_addr, text, sizeof(text));
  return text;
}

absl::Status SetOption(int fd, int level, int name, uint32_t value) {
  if (setsockopt(fd, level, name, &value, sizeof(value)) == 0) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, absl::StrCat("cannot set socket option ", level, "/", name));
}

absl::Status Configure(int fd, const TracePacket& packet) {
  RETURN_IF_ERROR(SetOption(fd, SOL_SOCKET, SO_REUSEADDR, 1));  // One label may go to many peers.
  char netdev[IF_NAMESIZE] = {};
  if (if_indextoname(packet.ifindex, netdev) != nullptr &&
      setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, netdev, std::strlen(netdev)) != 0) {
    return absl::ErrnoToStatus(
        errno,
        absl::StrCat("cannot bind to ", netdev, " (before Linux 5.7 the agent needs CAP_NET_RAW)"));
  }
  if (IsIpv4(packet.source)) {
    RETURN_IF_ERROR(SetOption(fd, IPPROTO_IP, IP_RECVERR, 1));
    RETURN_IF_ERROR(SetOption(fd, IPPROTO_IP, IP_TOS, packet.traffic_class));
    return SetOption(fd, IPPROTO_IP, IP_TTL, packet.ttl);
  }
  RETURN_IF_ERROR(SetOption(fd, IPPROTO_IPV6, IPV6_RECVERR, 1));
  RETURN_IF_ERROR(SetOption(fd, IPPROTO_IPV6, IPV6_TCLASS, packet.traffic_class));
  RETURN_IF_ERROR(SetOption(fd, IPPROTO_IPV6, IPV6_FLOWINFO_SEND, 1));
  return SetOption(fd, IPPROTO_IPV6, IPV6_UNICAST_HOPS, packet.ttl);
}

absl::Status Connect(int fd, const TracePacket& packet) {
  Address peer = AddressOf(packet.destination, packet.destination_port, packet.ifindex);
  const bool ipv6 = !IsIpv4(packet.destination);
  if (ipv6) peer.v6.sin6_flowinfo = htonl(packet.flow_label);
  if (connect(fd, &peer.any, sizeof(peer)) == 0) return absl::OkStatus();
  if (ipv6 && errno == EINVAL) {
    // Some kernels send only labels that the socket has leased.
    const in6_flowlabel_req lease{.flr_dst = peer.v6.sin6_addr,
                                  .flr_label = peer.v6.sin6_flowinfo,
                                  .flr_action = IPV6_FL_A_GET,
                                  .flr_share = IPV6_FL_S_ANY,
                                  .flr_flags = IPV6_FL_F_CREATE};
    if (setsockopt(fd, IPPROTO_IPV6, IPV6_FLOWLABEL_MGR, &lease, sizeof(lease)) == 0 &&
        connect(fd, &peer.any, sizeof(peer)) == 0)
      return absl::OkStatus();
  }
  return absl::ErrnoToStatus(errno, absl::StrCat("cannot address ", TextOf(peer)));
}

// Who sent a queued error, if it says that the time to live ran out.
std::string ExpiredAt(msghdr& message) {
  for (cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr;
       header = CMSG_NXTHDR(&message, header)) {
    if ((header->cmsg_level != IPPROTO_IP || header->cmsg_type != IP_RECVERR) &&
        (header->cmsg_level != IPPROTO_IPV6 || header->cmsg_type != IPV6_RECVERR))
      continue;
    struct {
      sock_extended_err error;
      Address sender;
    } report{};
    std::memcpy(&report, CMSG_DATA(header),
                std::min(sizeof(report), header->cmsg_len - CMSG_LEN(0)));
    const bool expired = (report.error.ee_origin == SO_EE_ORIGIN_ICMP &&
                          report.error.ee_type == ICMP_TIME_EXCEEDED) ||
                         (report.error.ee_origin == SO_EE_ORIGIN_ICMP6 &&
                          report.error.ee_type == ICMP6_TIME_EXCEEDED);
    if (expired) return TextOf(report.sender);
  }
  return "";
}

}  // namespace

absl::StatusOr<TraceSocket> TraceSocket::Send(const TracePacket& packet) {
  const Address own =
      AddressOf(packet.source, ibv_flow_label_to_udp_sport(packet.flow_label), packet.ifindex);
  Descriptor udp(socket(own.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (udp.get() < 0) return absl::ErrnoToStatus(errno, "cannot open a UDP socket");
  RETURN_IF_ERROR(Configure(udp.get(), packet));
  if (bind(udp.get(), &own.any, sizeof(own)) != 0)
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot send from ", TextOf(own)));
  RETURN_IF_ERROR(Connect(udp.get(), packet));
  std::array<uint8_t, kPayloadBytes> payload{};
  const TransportHeader header = TransportHeaderOf(packet);
  std::copy(header.begin(), header.end(), payload.begin());
  // A packet that the host drops at once is one more that goes unanswered.
  if (send(udp.get(), payload.data(), payload.size(), 0) < 0 && errno != ENOBUFS &&
      errno != EAGAIN) {
    return absl::ErrnoToStatus(errno, "cannot send a UDP packet");
  }
  return TraceSocket(std::move(udp), header);
}

std::optional<std::string> TraceSocket::Receive() const {
  TransportHeader quoted{};
  alignas(cmsghdr) char control[256];
  iovec piece{quoted.data(), quoted.size()};
  msghdr message{.msg_iov = &piece,
                 .msg_iovlen = 1,
                 .msg_control = control,
                 .msg_controllen = sizeof(control)};
  const ssize_t length = recvmsg(fd(), &message, MSG_ERRQUEUE);
  if (length < 0) return "";  // An error that came with no report.
  // A switch may also quote no payload.
  if (!std::equal(quoted.begin(), quoted.begin() + length, header_.begin())) return std::nullopt;
  return ExpiredAt(message);
}

}  // namespace railcheck::agent
