#ifndef RAILCHECK_CONTROLLER_CONFIG_RAIL_NAME_H_
#define RAILCHECK_CONTROLLER_CONFIG_RAIL_NAME_H_

#include <cstdint>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

// A port written railN, or railN.M for a member of a bond.
struct RailName {
  uint32_t rail = 0;
  std::optional<uint32_t> member;
};

inline std::optional<RailName> ParseRailName(absl::string_view port) {
  if (!absl::ConsumePrefix(&port, "rail") || port.find_first_not_of("0123456789.") != port.npos) {
    return std::nullopt;
  }
  const size_t dot = port.find('.');
  RailName name;
  if (!absl::SimpleAtoi(port.substr(0, dot), &name.rail)) return std::nullopt;
  if (dot != port.npos && !absl::SimpleAtoi(port.substr(dot + 1), &name.member.emplace())) {
    return std::nullopt;
  }
  return name;
}

// The rail that a cable's end names, unless only the host itself can tell. A selector goes first,
// since some sites name their netdevs rail1 to rail8.
inline std::optional<RailName> RailNamed(const v1::HostSpec& host, absl::string_view port) {
  for (const v1::PortSpec& rail : host.ports()) {
    if (absl::EqualsIgnoreCase(rail.selector(), port)) return RailName{rail.rail()};
  }
  return ParseRailName(absl::AsciiStrToLower(port));
}

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_RAIL_NAME_H_
