#include "agent/host/routes.h"

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include <cstring>
#include <memory>
#include <vector>

namespace railcheck::agent {
namespace {

constexpr size_t kDumpBytes = 32 << 10;

int AddNextHops(const nlattr* attribute, void* data) {
  InterfaceSet& interfaces = *static_cast<InterfaceSet*>(data);
  const size_t length = mnl_attr_get_payload_len(attribute);
  if (mnl_attr_get_type(attribute) == RTA_OIF && length == sizeof(uint32_t)) {
    interfaces.insert(mnl_attr_get_u32(attribute));
  } else if (mnl_attr_get_type(attribute) == RTA_MULTIPATH) {
    const auto* hops = static_cast<const char*>(mnl_attr_get_payload(attribute));
    rtnexthop hop{};
    for (size_t offset = 0; offset + sizeof(hop) <= length; offset += RTNH_ALIGN(hop.rtnh_len)) {
      std::memcpy(&hop, hops + offset, sizeof(hop));
      if (hop.rtnh_len < sizeof(hop)) break;
      interfaces.insert(hop.rtnh_ifindex);
    }
  }
  return MNL_CB_OK;
}

int OnRoute(const nlmsghdr* message, void* data) {
  AddDefaultRoute(*message, *static_cast<InterfaceSet*>(data));
  return MNL_CB_OK;
}

}  // namespace

void AddDefaultRoute(const nlmsghdr& message, InterfaceSet& interfaces) {
  if (mnl_nlmsg_get_payload_len(&message) < sizeof(rtmsg)) return;
  const auto& route = *static_cast<const rtmsg*>(mnl_nlmsg_get_payload(&message));
  const bool ip = route.rtm_family == AF_INET || route.rtm_family == AF_INET6;
  if (ip && route.rtm_table == RT_TABLE_MAIN && route.rtm_dst_len == 0 &&
      route.rtm_type == RTN_UNICAST) {
    mnl_attr_parse(&message, sizeof(rtmsg), AddNextHops, &interfaces);
  }
}

std::optional<InterfaceSet> DefaultRouteInterfaces() {
  const std::unique_ptr<mnl_socket, decltype(&mnl_socket_close)> socket(
      mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC), mnl_socket_close);
  if (socket == nullptr || mnl_socket_bind(socket.get(), 0, MNL_SOCKET_AUTOPID) != 0) return {};
  std::vector<char> buffer(kDumpBytes);
  nlmsghdr* request = mnl_nlmsg_put_header(buffer.data());
  request->nlmsg_type = RTM_GETROUTE;
  request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
  mnl_nlmsg_put_extra_header(request, sizeof(rtmsg));  // AF_UNSPEC: every family.
  if (mnl_socket_sendto(socket.get(), request, request->nlmsg_len) < 0) return {};

  InterfaceSet interfaces;
  int state = MNL_CB_OK;
  while (state == MNL_CB_OK) {
    const ssize_t bytes = mnl_socket_recvfrom(socket.get(), buffer.data(), buffer.size());
    if (bytes <= 0) return {};
    state = mnl_cb_run(buffer.data(), bytes, /*seq=*/0, /*portid=*/0, OnRoute, &interfaces);
  }
  if (state != MNL_CB_STOP) return {};
  return interfaces;
}

}  // namespace railcheck::agent
