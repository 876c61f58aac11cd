#ifndef RAILCHECK_CONTROLLER_CONFIG_IP_ADDRESS_H_
#define RAILCHECK_CONTROLLER_CONFIG_IP_ADDRESS_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace railcheck {

// An IPv4 or IPv6 address as inet_ntop writes it, without any prefix length.
absl::StatusOr<std::string> CanonicalIpAddress(absl::string_view text);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_IP_ADDRESS_H_
