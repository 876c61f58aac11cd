#include "agent/host/routes.h"

#include <arpa/inet.h>
#include <linux/rtnetlink.h>

#include "common/text.h"

namespace railcheck::agent {

void AddDefaultRoute(absl::string_view payload, InterfaceSet& interfaces) {
  const rtmsg route = ValueIn<rtmsg>(payload).value_or(rtmsg{});
  const bool ip = route.rtm_family == AF_INET || route.rtm_family == AF_INET6;
  if (!ip || route.rtm_table != RT_TABLE_MAIN || route.rtm_dst_len != 0 ||
      route.rtm_type != RTN_UNICAST) {
    return;
  }
  const Attributes attributes(payload, sizeof(route));
  if (const auto ifindex = attributes.Value<uint32_t>(RTA_OIF)) interfaces.insert(*ifindex);
  absl::string_view hops = attributes.Bytes(RTA_MULTIPATH);
  while (const std::optional<rtnexthop> hop = ValueIn<rtnexthop>(hops)) {
    if (hop->rtnh_len < sizeof(*hop)) break;
    interfaces.insert(hop->rtnh_ifindex);
    hops = absl::ClippedSubstr(hops, RTNH_ALIGN(hop->rtnh_len));
  }
}

std::optional<InterfaceSet> DefaultRouteInterfaces() {
  const absl::StatusOr<NetlinkReplies> routes =
      AskNetlink(NetlinkMessage(NETLINK_ROUTE, RTM_GETROUTE, BytesOf(rtmsg{})).AskForAll());
  if (!routes.ok()) return std::nullopt;
  InterfaceSet interfaces;
  for (const std::string& route : *routes) AddDefaultRoute(route, interfaces);
  return interfaces;
}

absl::StatusOr<uint32_t> InterfaceTowards(Kernel& kernel, const std::string& address) {
  char bytes[sizeof(in6_addr)];
  rtmsg route{.rtm_family = AF_INET, .rtm_dst_len = 32};
  if (inet_pton(AF_INET, address.c_str(), bytes) != 1) {
    route = {.rtm_family = AF_INET6, .rtm_dst_len = 128};
    if (inet_pton(AF_INET6, address.c_str(), bytes) != 1) {
      return absl::InvalidArgumentError(Quoted(address) + " is not an IP address");
    }
  }
  NetlinkMessage request(NETLINK_ROUTE, RTM_GETROUTE, BytesOf(route));
  const absl::StatusOr<NetlinkReplies> replies =
      kernel.Ask(request.Put(RTA_DST, {bytes, route.rtm_dst_len / size_t{8}}));
  if (!replies.ok()) return Cannot("find the route to " + address, replies.status());
  for (const std::string& reply : *replies) {
    if (const auto out = Attributes(reply, sizeof(route)).Value<uint32_t>(RTA_OIF)) return *out;
  }
  return absl::NotFoundError("the route to " + address + " names no interface");
}

}  // namespace railcheck::agent
