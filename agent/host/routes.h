#ifndef RAILCHECK_AGENT_HOST_ROUTES_H_
#define RAILCHECK_AGENT_HOST_ROUTES_H_

#include <cstdint>
#include <optional>
#include <set>

struct nlmsghdr;

namespace railcheck::agent {

using InterfaceSet = std::set<uint32_t>;  // Of ifindexes.

// The interfaces that the main table's IPv4 and IPv6 default routes leave through. This asks
// netlink, because /proc/net/ipv6_route mixes all tables and /proc/net/route shows one next hop.
std::optional<InterfaceSet> DefaultRouteInterfaces();

// Adds the interfaces of an RTM_NEWROUTE message, if it is such a route.
void AddDefaultRoute(const nlmsghdr& message, InterfaceSet& interfaces);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_ROUTES_H_
