#include "controller/config/ip_address.h"

#include <arpa/inet.h>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/text.h"

namespace railcheck {

absl::StatusOr<std::string> CanonicalIpAddress(absl::string_view text) {
  const size_t slash = text.find('/');
  const std::string address(text.substr(0, slash));
  const int family = absl::StrContains(address, ':') ? AF_INET6 : AF_INET;
  uint32_t prefix = 0;
  const bool prefix_fits =
      slash == text.npos || (absl::SimpleAtoi(text.substr(slash + 1), &prefix) &&
                             prefix <= (family == AF_INET ? 32 : 128));
  in6_addr bytes{};
  if (!prefix_fits || inet_pton(family, address.c_str(), &bytes) != 1) {
    return absl::InvalidArgumentError(absl::StrCat(
        Quoted(text), " is not an IP address; write it as 198.18.0.1, 198.18.0.1/31 or fd00::1"));
  }
  char canonical[INET6_ADDRSTRLEN];
  return inet_ntop(family, &bytes, canonical, sizeof(canonical));
}

}  // namespace railcheck
