#include "cli/launch/rendezvous.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/text.h"

namespace railcheck {

namespace {

constexpr char kEveryAddress[] = "0.0.0.0";  // To gRPC, those of IPv6 too.

std::vector<std::string> AddressesOfThisMachine() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return {};
  const absl::Cleanup free_list = [first] { freeifaddrs(first); };
  std::vector<std::string> addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr) continue;
    std::array<char, NI_MAXHOST> text{};
    // This fails for other families than IP's. A '%' marks a link-local address.
    if (getnameinfo(entry->ifa_addr, sizeof(sockaddr_in6), text.data(), text.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0 &&
        !absl::StrContains(text.data(), '%'))
      addresses.emplace_back(text.data());
  }
  return addresses;
}

bool IsAddressOf(int family, const std::string& text) {
  in6_addr address{};
  return inet_pton(family, text.c_str(), &address) == 1;
}

bool IsDialable(const std::string& host) {
  if (host == kEveryAddress || host == "::") return false;
  return IsAddressOf(AF_INET6, host) ||
         (!host.empty() && std::all_of(host.begin(), host.end(), [](char c) {
           return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
         }));
}

}  // namespace

absl::StatusOr<Rendezvous> ChooseRendezvous(const std::string& advertise) {
  Rendezvous place{.listen = kEveryAddress};
  const std::vector<std::string> own = AddressesOfThisMachine();
  if (advertise.empty()) {
    std::array<char, 256> name{};
    gethostname(name.data(), name.size() - 1);
    place.advertised = name.data();
    place.own_addresses = own;
    return place;
  }
  std::string host = advertise;
  bool has_good_port = true;
  if (const size_t colon = host.rfind(':');
      colon != std::string::npos && !host.ends_with(']') && !IsAddressOf(AF_INET6, host)) {
    has_good_port = absl::SimpleAtoi(host.substr(colon + 1), &place.port) && place.port > 0 &&
                    place.port <= UINT16_MAX;
    host.resize(colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (!has_good_port || !IsDialable(host)) {
    return absl::InvalidArgumentError(
        absl::StrCat("--advertise: hosts cannot dial ", Quoted(advertise),
                     "; give this machine's name or address, as head01 or 10.0.0.5:7470"));
  }
  place.advertised = host;
  // A name, or an address that is translated on the way, may lead to any of this machine's.
  if (std::count(own.begin(), own.end(), host) > 0) place.listen = place.local = host;
  return place;
}

std::string JoinHostAndPort(const std::string& host, int port) {
  return absl::StrContains(host, ':') ? absl::StrCat("[", host, "]:", port)
                                      : absl::StrCat(host, ":", port);
}

}  // namespace railcheck
