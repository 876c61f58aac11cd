#ifndef RAILCHECK_CONTROLLER_CONFIG_RAIL_NAME_H_
#define RAILCHECK_CONTROLLER_CONFIG_RAIL_NAME_H_

#include <cstdint>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"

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

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_RAIL_NAME_H_
