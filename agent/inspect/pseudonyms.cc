#include "agent/inspect/pseudonyms.h"

#include <arpa/inet.h>

#include "absl/strings/str_cat.h"
#include "agent/verbs/gid.h"

namespace railcheck::agent {
namespace {

constexpr struct {
  const char* address;
  size_t bits;
} kReservedPrefixes[] = {{"0.0.0.0", 32}, {"127.0.0.1", 32},  {"169.254.0.0", 16}, {"224.0.0.0", 4},
                         {"::", 128},     {"::ffff:0:0", 96}, {"fe80::", 128},     {"ff00::", 8}};

std::string PackedAddress(const char* text) {
  const bool ipv6 = absl::string_view(text).find(':') != absl::string_view::npos;
  std::string bytes(ipv6 ? kGidBytes : 4, '\0');
  inet_pton(ipv6 ? AF_INET6 : AF_INET, text, bytes.data());
  return bytes;
}

bool AddressBit(absl::string_view bytes, size_t bit) {
  return (bytes[bit / 8] & (0x80 >> bit % 8)) != 0;
}

}  // namespace

Pseudonyms::Pseudonyms() {
  for (const auto& [address, bits] : kReservedPrefixes) {
    const std::string bytes = PackedAddress(address);
    Follow(bytes, bytes, bits);
  }
}

std::string Pseudonyms::Follow(absl::string_view bytes, absl::string_view model, size_t bits) {
  std::string result(bytes.size(), '\0');
  std::string prefix = absl::StrCat(bytes.size(), ":");
  for (size_t bit = 0; bit < bits; ++bit) {
    const bool own = AddressBit(bytes, bit);
    const bool flip = flips_.try_emplace(prefix, own != AddressBit(model, bit)).first->second;
    if (own != flip) result[bit / 8] |= 0x80 >> bit % 8;
    prefix += own ? '1' : '0';
  }
  return result;
}

std::string Pseudonyms::Address(absl::string_view bytes) {
  if (bytes.size() == 4) return Follow(bytes, PackedAddress("10.85.85.85"), 32);
  if (bytes.size() != kGidBytes) return std::string(bytes.size(), '\0');
  if (IsIpv4(bytes)) return absl::StrCat(bytes.substr(0, 12), Address(bytes.substr(12)));
  return Follow(bytes, PackedAddress("2001:db8:5555:5555:5555:5555:5555:5555"), 128);
}

int Pseudonyms::Number(const std::string& kind, absl::string_view value) {
  std::map<std::string, int>& numbers = numbers_[kind];
  const int next = numbers.size() + 1;
  return numbers.try_emplace(std::string{value}, next).first->second;
}

std::string Pseudonyms::Name(const std::string& kind, absl::string_view value) {
  return value.empty() ? "" : absl::StrCat(kind, Number(kind, value));
}

}  // namespace railcheck::agent
