#include "agent/host/lldp_frame.h"

#include <arpa/inet.h>

#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "common/text.h"

namespace railcheck::agent {
namespace {

constexpr size_t kMacBytes = 6;
constexpr size_t kHeaderBytes = 14;
constexpr int kMostAddresses = 8;
constexpr uint16_t kBridgeOrRouter = 0x14;

enum FieldType {
  kEnd = 0,
  kChassis = 1,
  kPort = 2,
  kTimeToLive = 3,
  kPortDescription = 4,
  kSystemName = 5,
  kCapabilities = 7,
  kManagementAddress = 8,
};

// The subtypes of an id that are not text.
struct AddressSubtypes {
  char mac;
  char network;
};
constexpr AddressSubtypes kOfChassis = {.mac = 4, .network = 5};
constexpr AddressSubtypes kOfPort = {.mac = 3, .network = 4};

struct Field {
  int type = kEnd;
  absl::string_view value;
};

uint16_t BigEndian(absl::string_view bytes) {
  return static_cast<uint8_t>(bytes[0]) << 8 | static_cast<uint8_t>(bytes[1]);
}

// A field starts with 7 bits of type and 9 of length.
Field TakeField(absl::string_view& rest) {
  if (rest.size() < 2) return {};
  const uint16_t head = BigEndian(rest);
  const size_t length = head & 0x1ff;
  if (rest.size() - 2 < length) return {};
  const Field field{head >> 9, rest.substr(2, length)};
  rest.remove_prefix(2 + length);
  return field;
}

std::string Hex(absl::string_view bytes) {
  std::string text;
  for (const char byte : bytes) {
    absl::StrAppendFormat(&text, "%s%02x", text.empty() ? "" : ":", static_cast<uint8_t>(byte));
  }
  return text;
}

// Some switches send the null that ends a C string.
absl::string_view Trimmed(absl::string_view bytes) {
  return absl::StripAsciiWhitespace(bytes.substr(0, bytes.find_last_not_of('\0') + 1));
}

// An IANA address family, and an address in it.
std::optional<std::string> IpAddress(absl::string_view bytes) {
  const bool ipv4 = bytes.size() == 1 + 4 && bytes[0] == 1;
  const bool ipv6 = bytes.size() == 1 + 16 && bytes[0] == 2;
  if (!ipv4 && !ipv6) return std::nullopt;
  char text[INET6_ADDRSTRLEN] = {};
  inet_ntop(ipv4 ? AF_INET : AF_INET6, bytes.data() + 1, text, sizeof(text));
  return text;
}

struct Id {
  std::string text;
  bool is_name = false;
};

Id ParseId(absl::string_view value, AddressSubtypes subtypes) {
  const absl::string_view id = value.substr(1);
  if (value[0] == subtypes.network) return {IpAddress(id).value_or(Hex(id))};
  const absl::string_view text = Trimmed(id);
  const bool readable = !text.empty() && Printable(text) == text;
  if (!readable || (value[0] == subtypes.mac && id.size() == kMacBytes)) return {Hex(id)};
  return {std::string{text}, value[0] != subtypes.mac};
}

void AddOptionalField(const Field& field, v1::Neighbour& neighbour) {
  if (field.type == kSystemName) neighbour.set_system_name(Printable(Trimmed(field.value)));
  if (field.type == kPortDescription) {
    neighbour.set_port_description(Printable(Trimmed(field.value)));
  }
  if (field.type == kManagementAddress && !field.value.empty() &&
      neighbour.management_addresses_size() < kMostAddresses) {
    const auto address = IpAddress(field.value.substr(1, static_cast<uint8_t>(field.value[0])));
    if (address) neighbour.add_management_addresses(*address);
  }
}

}  // namespace

std::optional<LldpFrame> ParseLldpFrame(absl::string_view frame) {
  if (frame.size() < kHeaderBytes || frame.substr(0, kMacBytes) != kNearestBridge ||
      BigEndian(frame.substr(2 * kMacBytes)) != kLldpEthertype) {
    return std::nullopt;
  }
  absl::string_view rest = frame.substr(kHeaderBytes);
  const Field chassis = TakeField(rest);
  const Field port = TakeField(rest);
  const Field ttl = TakeField(rest);
  if (chassis.type != kChassis || port.type != kPort || ttl.type != kTimeToLive ||
      chassis.value.size() < 2 || port.value.size() < 2 || ttl.value.size() < 2) {
    return std::nullopt;
  }
  LldpFrame parsed{Hex(frame.substr(kMacBytes, kMacBytes)), BigEndian(ttl.value)};
  parsed.neighbour.set_chassis_id(ParseId(chassis.value, kOfChassis).text);
  const Id port_id = ParseId(port.value, kOfPort);
  parsed.neighbour.set_port_id(port_id.text);
  parsed.neighbour.set_port_id_is_name(port_id.is_name);
  for (Field field = TakeField(rest); field.type != kEnd; field = TakeField(rest)) {
    AddOptionalField(field, parsed.neighbour);
    // Those that it has, and then those that are turned on.
    if (field.type == kCapabilities && field.value.size() >= 4) {
      parsed.from_switch = (BigEndian(field.value.substr(2)) & kBridgeOrRouter) != 0;
    }
  }
  return parsed;
}

}  // namespace railcheck::agent
