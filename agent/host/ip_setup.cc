#include "agent/host/ip_setup.h"

#include <arpa/inet.h>
#include <linux/fib_rules.h>
#include <linux/rtnetlink.h>

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "agent/host/routes.h"
#include "agent/host/unknowns.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

bool IsRoutable(absl::string_view address) {
  if (address.size() == 4) return address.substr(0, 2) != "\xa9\xfe";
  return address.size() == 16 && !(address[0] == '\xfe' && (address[1] & 0xc0) == 0x80);
}

bool SharePrefix(absl::string_view a, absl::string_view b, size_t bits) {
  if (a.size() != b.size() || bits > 8 * a.size()) return false;
  for (size_t bit = 0; bit < bits; ++bit) {
    if (((a[bit / 8] ^ b[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
  }
  return true;
}

absl::StatusOr<uint32_t> ReadIfindex(const Sysfs& sysfs, const std::string& netdev) {
  return sysfs.ReadUnsigned(sysfs.NetdevFolder(netdev) + "/ifindex");
}

absl::StatusOr<bool> IsInVrf(Kernel& kernel, int ifindex) {
  NetlinkMessage request(NETLINK_ROUTE, RTM_GETLINK, BytesOf(ifinfomsg{.ifi_index = ifindex}));
  const absl::StatusOr<NetlinkReplies> links =
      kernel.Ask(request.Put(IFLA_EXT_MASK, BytesOf<uint32_t>(RTEXT_FILTER_SKIP_STATS)));
  if (!links.ok()) return Cannot("read the netdev's settings", links.status());
  return std::any_of(links->begin(), links->end(), [](const std::string& link) {
    return Attributes(link, sizeof(ifinfomsg)).Nested(IFLA_LINKINFO).Text(IFLA_INFO_SLAVE_KIND) ==
           "vrf";
  });
}

}  // namespace

IpSetup::IpSetup(const Sysfs& sysfs, Kernel& kernel, const std::string& controller)
    : sysfs_(sysfs), kernel_(kernel), addresses_(ReadAddresses(kernel)), rules_(ReadRules(kernel)) {
  if (!controller.empty()) towards_controller_ = InterfaceTowards(kernel, controller);
}

absl::StatusOr<std::vector<IpSetup::Address>> IpSetup::ReadAddresses(Kernel& kernel) {
  const absl::StatusOr<NetlinkReplies> replies =
      kernel.Ask(NetlinkMessage(NETLINK_ROUTE, RTM_GETADDR, BytesOf(ifaddrmsg{})).AskForAll());
  if (!replies.ok()) return Cannot("list the IP addresses", replies.status());
  std::vector<Address> addresses;
  for (const std::string& reply : *replies) {
    const ifaddrmsg header = ValueIn<ifaddrmsg>(reply).value_or(ifaddrmsg{});
    const Attributes attributes(reply, sizeof(header));
    // Where there are both, IFA_ADDRESS is the peer's.
    absl::string_view bytes = attributes.Bytes(IFA_LOCAL);
    if (bytes.empty()) bytes = attributes.Bytes(IFA_ADDRESS);
    if (!IsRoutable(bytes)) continue;
    addresses.push_back({header.ifa_index, std::string{bytes}, header.ifa_prefixlen});
  }
  return addresses;
}

absl::StatusOr<std::vector<IpSetup::Rule>> IpSetup::ReadRules(Kernel& kernel) {
  const absl::StatusOr<NetlinkReplies> replies =
      kernel.Ask(NetlinkMessage(NETLINK_ROUTE, RTM_GETRULE, BytesOf(fib_rule_hdr{})).AskForAll());
  if (!replies.ok()) return Cannot("list the routing rules", replies.status());
  std::vector<Rule> rules;
  for (const std::string& reply : *replies) {
    const fib_rule_hdr header = ValueIn<fib_rule_hdr>(reply).value_or(fib_rule_hdr{});
    const Attributes attributes(reply, sizeof(header));
    const uint32_t table = attributes.Value<uint32_t>(FRA_TABLE).value_or(header.table);
    const bool standard = table >= RT_TABLE_DEFAULT && table <= RT_TABLE_LOCAL;
    if (standard || header.action != FR_ACT_TO_TBL || (header.flags & FIB_RULE_INVERT) != 0) {
      continue;
    }
    rules.push_back({{0, std::string{attributes.Bytes(FRA_SRC)}, header.src_len},
                     std::string{attributes.Text(FRA_OIFNAME)}});
  }
  return rules;
}

absl::StatusOr<std::vector<std::string>> IpSetup::AddressesOf(const std::string& netdev) const {
  RETURN_IF_ERROR(addresses_.status());
  ASSIGN_OR_RETURN(const uint32_t ifindex, ReadIfindex(sysfs_, netdev));
  std::vector<std::string> texts;
  for (const Address& address : *addresses_) {
    if (address.ifindex != ifindex) continue;
    char text[INET6_ADDRSTRLEN] = {};
    inet_ntop(address.bytes.size() == 4 ? AF_INET : AF_INET6, address.bytes.data(), text,
              sizeof(text));
    texts.push_back(absl::StrCat(text, "/", address.prefix_length));
  }
  return texts;
}

absl::StatusOr<uint32_t> IpSetup::ArpSetting(const std::string& netdev,
                                             const std::string& name) const {
  uint32_t largest = 0;
  for (const std::string& scope : {netdev, std::string{"all"}}) {
    const std::string path = absl::StrCat("net/ipv4/conf/", scope, "/", name);
    ASSIGN_OR_RETURN(const std::string text, kernel_.Sysctl(path));
    uint32_t value = 0;
    if (!absl::SimpleAtoi(text, &value)) return Unexpected(path, text);
    largest = std::max(largest, value);
  }
  return largest;
}

absl::StatusOr<bool> IpSetup::IsSourceRouted(const std::string& netdev) const {
  RETURN_IF_ERROR(rules_.status());
  RETURN_IF_ERROR(addresses_.status());
  ASSIGN_OR_RETURN(const uint32_t ifindex, ReadIfindex(sysfs_, netdev));
  for (const Rule& rule : *rules_) {
    // A rule for a whole subnet sends every NIC in it to the same table.
    InterfaceSet selected;
    for (const Address& address : *addresses_) {
      if (SharePrefix(address.bytes, rule.source.bytes, rule.source.prefix_length)) {
        selected.insert(address.ifindex);
      }
    }
    if (rule.output_netdev == netdev || selected == InterfaceSet{ifindex}) return true;
  }
  return IsInVrf(kernel_, ifindex);
}

absl::StatusOr<bool> IpSetup::LeavesThrough(const absl::StatusOr<uint32_t>& ifindex,
                                            const v1::PortFacts& port) const {
  RETURN_IF_ERROR(ifindex.status());
  for (const v1::Gid& gid : port.gids()) {
    const auto netdev = sysfs_.NetdevOfGid(port.device(), port.port(), gid.index());
    if (netdev && sysfs_.Ifindex(*netdev) == *ifindex) return true;
  }
  ASSIGN_OR_RETURN(const uint32_t own, ReadIfindex(sysfs_, port.netdev()));
  return own == *ifindex;
}

void IpSetup::AddTo(v1::PortFacts& port) const {
  std::optional<std::string> of_gid;
  if (port.has_gid_index()) {
    of_gid = sysfs_.NetdevOfGid(port.device(), port.port(), port.gid_index());
  }
  const std::string netdev = of_gid.value_or(port.netdev());
  v1::IpFacts& ip = *port.mutable_ip();
  ip.set_netdev(netdev);
  const auto set = [&](const char* fact, auto setter, const auto& value) {
    if (value.ok()) return (ip.*setter)(*value);
    AddUnknown(*port.mutable_unknowns(), fact, value.status(), kFilePrivilege);
  };
  set("mtu", &v1::IpFacts::set_mtu, sysfs_.ReadUnsigned(sysfs_.NetdevFolder(netdev) + "/mtu"));
  if (const auto addresses = AddressesOf(netdev); addresses.ok()) {
    ip.mutable_addresses()->Add(addresses->begin(), addresses->end());
  } else {
    AddUnknown(*port.mutable_unknowns(), "addresses", addresses.status());
  }
  set("arp_ignore", &v1::IpFacts::set_arp_ignore, ArpSetting(netdev, "arp_ignore"));
  set("arp_announce", &v1::IpFacts::set_arp_announce, ArpSetting(netdev, "arp_announce"));
  set("arp_filter", &v1::IpFacts::set_arp_filter, ArpSetting(netdev, "arp_filter"));
  set("source_routed", &v1::IpFacts::set_source_routed, IsSourceRouted(netdev));
  if (towards_controller_) {
    set("reaches_controller", &v1::IpFacts::set_reaches_controller,
        LeavesThrough(*towards_controller_, port));
  }
}

}  // namespace railcheck::agent
