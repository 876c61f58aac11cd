#include <arpa/inet.h>

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/units.h"
#include "controller/checks/check.h"

namespace railcheck {
namespace {

void Memlock(const Inventory& inventory, Sheet& sheet) {
  for (const HostView& host : inventory.hosts) {
    if (host.facts->memlock_unlimited()) {
      sheet.Pass(host.part());
    } else if (!host.facts->has_memlock_bytes()) {
      sheet.Missing(host.part(), host.facts->unknowns(), {"memlock_bytes"});
    } else {
      sheet.Warn(
          {{host.part()},
           absl::StrCat("locked memory is limited to ", FormatSize(host.facts->memlock_bytes()),
                        " for the agent, and perhaps for jobs"),
           "Set `* - memlock unlimited` in /etc/security/limits.conf, and LimitMEMLOCK=infinity in "
           "the units of the agent and the job scheduler."});
    }
  }
}

void SocketBuffers(const Inventory& inventory, Sheet& sheet) {
  Census<double> census;
  for (const HostView& host : inventory.hosts) {
    for (const auto& [name, value] : host.facts->sysctls())
      census.Add(host.facts->model() + name, value);
  }
  for (const HostView& host : inventory.hosts) {
    std::vector<std::string> settings;
    for (const auto& [name, value] : host.facts->sysctls()) {
      const auto most = census.Of(host.facts->model() + name);
      if (most && value < most->value)
        settings.push_back(absl::StrCat(name, "=", static_cast<int64_t>(most->value)));
    }
    std::ranges::sort(settings);
    if (host.facts->sysctls().empty() ||
        (settings.empty() && FindUnknown(host.facts->unknowns(), {"sysctls"}) != nullptr)) {
      sheet.Missing(host.part(), host.facts->unknowns(), {"sysctls"});
    } else if (settings.empty()) {
      sheet.Pass(host.part());
    } else {
      sheet.Warn({{host.part()},
                  "socket buffers are smaller than on like hosts, which slows TCP and not RDMA",
                  absl::StrCat("Run `sysctl -w ", absl::StrJoin(settings, " "),
                               "`, and make it permanent.")});
    }
  }
}

// "10.0.0.0/24" for "10.0.0.7/24", or "" if that is no address.
std::string SubnetOf(const std::string& address) {
  const std::pair<std::string, std::string> halves = absl::StrSplit(address, '/');
  const int family = halves.first.find(':') == std::string::npos ? AF_INET : AF_INET6;
  uint8_t bytes[16] = {};
  int length = 0;
  if (inet_pton(family, halves.first.c_str(), bytes) != 1 ||
      !absl::SimpleAtoi(halves.second, &length))
    return "";
  for (int bit = std::max(length, 0); bit < 128; ++bit) bytes[bit / 8] &= ~(0x80 >> bit % 8);
  char text[INET6_ADDRSTRLEN] = {};
  return absl::StrCat(inet_ntop(family, bytes, text, sizeof(text)), "/", length);
}

// Linux answers ARP for any of its addresses on any port, and routes a subnet through only one.
void JudgeSubnet(const std::string& subnet, const std::vector<const PortView*>& ports,
                 Sheet& sheet) {
  bool arp_wrong = false;
  bool unrouted = false;
  Observation defect;
  for (const PortView* port : ports) {
    const v1::IpFacts& ip = port->facts->ip();
    if (!ip.has_arp_ignore() || !ip.has_source_routed()) {
      return sheet.Missing(port->part(), port->facts->unknowns(), {"arp_ignore", "source_routed"});
    }
    arp_wrong |=
        subnet.find(':') == std::string::npos && ip.arp_ignore() == 0 && ip.arp_filter() == 0;
    unrouted |= !ip.source_routed();
    defect.parts.push_back(port->part());
    defect.evidence.push_back(
        absl::StrCat(ip.netdev(), " is in ", subnet, " with arp_ignore ", ip.arp_ignore(), ", and ",
                     ip.source_routed() ? "has" : "lacks", " a routing table of its own"));
  }
  if (!arp_wrong && !unrouted) {
    for (const Part& part : defect.parts) sheet.Pass(part);
    return;
  }
  defect.problem = "NICs of one host share a subnet, and may answer or send for each other";
  defect.action = absl::StrCat(
      arp_wrong
          ? "Run `sysctl -w net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2`. "
          : "",
      unrouted ? "Give each NIC a routing table, with `ip rule add from ADDRESS table N`. " : "",
      "Make it permanent.");
  sheet.Warn(std::move(defect));
}

void Routing(const Inventory& inventory, Sheet& sheet) {
  for (const HostView& host : inventory.hosts) {
    std::map<std::string, std::vector<const PortView*>> subnets;
    for (const PortView& port : host.ports) {
      std::set<std::string> own;
      for (const std::string& address : port.facts->ip().addresses()) own.insert(SubnetOf(address));
      own.erase("");
      for (const std::string& subnet : own) subnets[subnet].push_back(&port);
    }
    std::set<const PortView*> judged;
    for (const auto& [subnet, ports] : subnets) {
      if (ports.size() < 2 ||
          std::ranges::all_of(ports, [&](const PortView* port) { return judged.contains(port); }))
        continue;
      judged.insert(ports.begin(), ports.end());
      JudgeSubnet(subnet, ports, sheet);
    }
    for (const PortView& port : host.ports) {
      if (!judged.contains(&port))
        sheet.Missing(port.part(), port.facts->unknowns(), {"ip", "addresses"});
    }
  }
}

void Management(const Inventory& inventory, Sheet& sheet) {
  for (const PortView* port : inventory.ports) {
    const v1::IpFacts& ip = port->facts->ip();
    if (inventory.fabric.spec().allow_default_route()) {
      sheet.NotApplicable(port->part());
    } else if (ip.reaches_controller() || port->facts->default_route()) {
      sheet.Warn({{port->part()},
                  "management traffic is routed over the rail",
                  "Route the controller and the default over the front-end NIC (`ip route`), or "
                  "set `allow_default_route: true`."});
    } else if (ip.has_reaches_controller() && !port->facts->has_default_route()) {
      sheet.Unknown(port->part(), "the agent could not read the default route");
    } else if (ip.has_reaches_controller()) {
      sheet.Pass(port->part());
    } else {
      sheet.Missing(port->part(), port->facts->unknowns(), {"ip", "reaches_controller"});
    }
  }
}

}  // namespace

std::vector<Check> SystemChecks() {
  return {{"system.memlock",
           "the limit on locked memory",
           "low_memlock",
           Check::kSetting,
           Memlock,
           {"memlock"}},
          {"system.socket_buffers", "the size of socket buffers", "socket_buffers", Check::kSetting,
           SocketBuffers},
          {"system.routing", "routing between rails that share a subnet", "shared_subnet",
           Check::kSetting, Routing},
          {"system.management",
           "management traffic on a rail",
           "management_route",
           Check::kSetting,
           Management,
           {"management_port"}}};
}

}  // namespace railcheck
