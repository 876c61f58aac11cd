#include "agent/inspect/redact_netlink.h"

#include <linux/ethtool_netlink.h>
#include <linux/fib_rules.h>
#include <linux/genetlink.h>
#include <linux/rtnetlink.h>

#include <initializer_list>
#include <map>
#include <optional>
#include <string>

#include "agent/host/netlink.h"

namespace railcheck::agent {
namespace {

using AttributeTypes = std::initializer_list<uint16_t>;

void CopyAttributes(const Attributes& from, AttributeTypes types, NetlinkMessage& to) {
  for (const uint16_t type : types) {
    for (const absl::string_view bytes : from.All(type)) to.Put(type, bytes);
  }
}

NetlinkMessage ReducedReply(absl::string_view reply, size_t header_bytes, AttributeTypes kept,
                            AttributeTypes addresses, Pseudonyms& pseudonyms) {
  NetlinkMessage reduced(0, 0, reply.substr(0, header_bytes));
  const Attributes attributes(reply, header_bytes);
  CopyAttributes(attributes, kept, reduced);
  for (const uint16_t type : addresses) {
    for (const absl::string_view bytes : attributes.All(type))
      reduced.Put(type, pseudonyms.Address(bytes));
  }
  return reduced;
}

NetlinkMessage ReducedLink(absl::string_view reply, Pseudonyms& pseudonyms) {
  NetlinkMessage link = ReducedReply(
      reply, sizeof(ifinfomsg), {IFLA_MTU, IFLA_LINK, IFLA_MASTER, IFLA_OPERSTATE}, {}, pseudonyms);
  const Attributes info = Attributes(reply, sizeof(ifinfomsg)).Nested(IFLA_LINKINFO);
  link.Nest(IFLA_LINKINFO, [&](NetlinkMessage& kinds) {
    CopyAttributes(info, {IFLA_INFO_KIND, IFLA_INFO_SLAVE_KIND}, kinds);
  });
  return link;
}

// Returns whether the exchange may stay.
bool RedactRouteExchange(v1::Bundle::Exchange& exchange, Pseudonyms& pseudonyms) {
  const uint32_t type = exchange.type();
  if (type == RTM_GETDCB) return true;
  if (type != RTM_GETADDR && type != RTM_GETRULE && type != RTM_GETLINK) return false;
  for (std::string& reply : *exchange.mutable_replies()) {
    const NetlinkMessage reduced =
        type == RTM_GETLINK ? ReducedLink(reply, pseudonyms)
        : type == RTM_GETADDR
            ? ReducedReply(reply, sizeof(ifaddrmsg), {IFA_FLAGS}, {IFA_ADDRESS, IFA_LOCAL},
                           pseudonyms)
            : ReducedReply(reply, sizeof(fib_rule_hdr), {FRA_TABLE, FRA_PRIORITY, FRA_OIFNAME},
                           {FRA_SRC, FRA_DST}, pseudonyms);
    reply = std::string{reduced.payload()};
  }
  return true;
}

bool AsksForFamily(const v1::Bundle::Exchange& exchange) {
  return exchange.protocol() == NETLINK_GENERIC && exchange.type() == GENL_ID_CTRL;
}

std::optional<uint16_t> RecordedEthtoolFamily(const v1::Bundle& bundle) {
  for (const v1::Bundle::Exchange& exchange : bundle.netlink()) {
    if (AsksForFamily(exchange) && !exchange.replies().empty() &&
        Attributes(exchange.request(), sizeof(genlmsghdr)).Text(CTRL_ATTR_FAMILY_NAME) ==
            ETHTOOL_GENL_NAME) {
      return Attributes(exchange.replies(0), sizeof(genlmsghdr))
          .Value<uint16_t>(CTRL_ATTR_FAMILY_ID);
    }
  }
  return std::nullopt;
}

// Each place in the replies that holds a byte of a module's page 0, by the byte's number. Reads may
// overlap, or split a field.
using ModuleBytes = std::multimap<size_t, char*>;

void FindModuleBytes(v1::Bundle::Exchange& exchange, std::map<std::string, ModuleBytes>& modules) {
  constexpr uint8_t kIdentityI2cAddress = 0x50;
  const Attributes asked(exchange.request(), sizeof(genlmsghdr));
  if (ValueIn<uint8_t>(exchange.request()) != uint8_t{ETHTOOL_MSG_MODULE_EEPROM_GET} ||
      asked.Value<uint8_t>(ETHTOOL_A_MODULE_EEPROM_PAGE).value_or(0) != 0 ||
      asked.Value<uint8_t>(ETHTOOL_A_MODULE_EEPROM_I2C_ADDRESS) != kIdentityI2cAddress) {
    return;
  }
  const std::string netdev{
      asked.Nested(ETHTOOL_A_MODULE_EEPROM_HEADER).Text(ETHTOOL_A_HEADER_DEV_NAME)};
  const size_t offset = asked.Value<uint32_t>(ETHTOOL_A_MODULE_EEPROM_OFFSET).value_or(0);
  for (std::string& reply : *exchange.mutable_replies()) {
    const absl::string_view data =
        Attributes(reply, sizeof(genlmsghdr)).Bytes(ETHTOOL_A_MODULE_EEPROM_DATA);
    for (size_t i = 0; i < data.size(); ++i) {
      modules[netdev].emplace(offset + i, &reply[data.data() - reply.data() + i]);
    }
  }
}

void RedactModule(const ModuleBytes& bytes, Pseudonyms& pseudonyms) {
  constexpr size_t kSerialBytes = 16;
  const auto byte = [&](size_t number) {
    const auto found = bytes.find(number);
    return found == bytes.end() ? '\0' : *found->second;
  };
  const bool sff8472 = byte(0) == 0x03;
  const bool sff8636 = byte(0) == 0x0c || byte(0) == 0x0d || byte(0) == 0x11;
  const size_t serial_at = sff8472 ? 68 : sff8636 ? 196 : 166;
  const size_t vendor_area_at = sff8472 ? 96 : sff8636 ? 224 : 223;
  std::string serial;
  for (size_t i = 0; i < kSerialBytes; ++i) {
    if (const char letter = byte(serial_at + i); letter != '\0' && letter != ' ') serial += letter;
  }
  serial = pseudonyms.Name("SERIAL", serial);
  serial.resize(kSerialBytes, ' ');
  for (const auto& [number, place] : bytes) {
    if (number >= serial_at && number < serial_at + kSerialBytes)
      *place = serial[number - serial_at];
    if (number >= vendor_area_at) *place = '\0';
  }
}

}  // namespace

void RedactNetlink(v1::Bundle& bundle, Pseudonyms& pseudonyms) {
  const std::optional<uint16_t> ethtool = RecordedEthtoolFamily(bundle);
  const auto is_ethtool = [&](const v1::Bundle::Exchange& exchange) {
    return exchange.protocol() == NETLINK_GENERIC && ethtool && exchange.type() == *ethtool;
  };
  google::protobuf::RepeatedPtrField<v1::Bundle::Exchange> kept;
  for (v1::Bundle::Exchange& exchange : *bundle.mutable_netlink()) {
    if (AsksForFamily(exchange) || is_ethtool(exchange) ||
        (exchange.protocol() == NETLINK_ROUTE && RedactRouteExchange(exchange, pseudonyms))) {
      *kept.Add() = exchange;
    }
  }
  std::map<std::string, ModuleBytes> modules;
  for (v1::Bundle::Exchange& exchange : kept) {
    if (is_ethtool(exchange)) FindModuleBytes(exchange, modules);
  }
  for (const auto& entry : modules) RedactModule(entry.second, pseudonyms);
  bundle.mutable_netlink()->Swap(&kept);
}

}  // namespace railcheck::agent
