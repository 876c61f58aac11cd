#ifndef RAILCHECK_AGENT_HOST_ROUTES_H_
#define RAILCHECK_AGENT_HOST_ROUTES_H_

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "agent/host/kernel.h"

namespace railcheck::agent {

using InterfaceSet = std::set<uint32_t>;  // Of ifindexes.

// The interfaces that the main table's IPv4 and IPv6 default routes leave through. This asks
// netlink, because /proc/net/ipv6_route mixes all tables and /proc/net/route shows one next hop.
std::optional<InterfaceSet> DefaultRouteInterfaces();

// Adds the interfaces of an RTM_NEWROUTE message's payload, if it is such a route.
void AddDefaultRoute(absl::string_view payload, InterfaceSet& interfaces);

// The interface that a packet to an IPv4 or IPv6 address would leave through. None is sent.
absl::StatusOr<uint32_t> InterfaceTowards(Kernel& kernel, const std::string& address);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_ROUTES_H_
