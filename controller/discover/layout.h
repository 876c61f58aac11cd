#ifndef RAILCHECK_CONTROLLER_DISCOVER_LAYOUT_H_
#define RAILCHECK_CONTROLLER_DISCOVER_LAYOUT_H_

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "controller/model/ids.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck {

// DSCP 26, as a fabric file's default is, and capable of ECN.
inline constexpr uint32_t kDiscoveryTrafficClass = 26 * 4 + 2;

struct FoundHost {
  std::string name;
  HostId agent = kNone;
  v1::Surveyed survey;  // Of all its ports, numbered as in its hello.
  bool lost = false;    // Its agent has since gone away, or missed a deadline.
};

// Hosts with the same rails and speed.
struct FoundModel {
  int64_t RailCount() const { return std::ssize(selectors) - std::ranges::count(selectors, ""); }

  std::string server;                  // The maker's name for it, if that is known.
  std::vector<std::string> selectors;  // By rail, as in a fabric file; empty for one that it lacks.
  double gbps = 0;
  std::vector<int> hosts;
};

struct FoundCable {
  int leaf = kNone;
  std::string port;
  bool guessed = false;  // LLDP was silent.
};

struct FoundPort {
  int host = kNone;
  int rail = 0;
  std::string selector;
  const v1::Surveyed::Rail* surveyed = nullptr;  // Null if the NIC is missing.
  std::vector<FoundCable> cables;                // One for each member of a bond.
};

// What a discovery has made of its hosts so far. Its ports point into its hosts.
struct Layout {
  Layout() = default;
  Layout(const Layout&) = delete;
  Layout& operator=(const Layout&) = delete;

  HostId AgentOf(int port) const { return hosts[ports[port].host].agent; }

  // Whether packets may be sent from and to it.
  bool IsUsable(int port) const {
    const v1::Surveyed::Rail* surveyed = ports[port].surveyed;
    return surveyed != nullptr && !surveyed->has_problem() && !surveyed->facts().default_route() &&
           !hosts[ports[port].host].lost;
  }

  std::vector<std::string> NamesOf(const std::vector<int>& ids) const {
    std::vector<std::string> names;
    names.reserve(ids.size());
    for (const int host : ids) names.push_back(hosts[host].name);
    return names;
  }

  std::vector<FoundHost> hosts;
  std::vector<FoundModel> models;  // The commonest first.
  std::vector<FoundPort> ports;    // By host and then rail, without those of excluded hosts.
  std::vector<int> plane_of_rail;
  std::vector<std::string> leaves;
  std::vector<std::string> firmware;                         // For `expect`.
  bool cabled = false;                                       // Every port has its cables.
  bool direct = false;                                       // Two hosts, back to back.
  std::map<std::string, std::vector<std::string>> excluded;  // Hosts, by reason.
  std::vector<std::string> notes;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DISCOVER_LAYOUT_H_
