#ifndef RAILCHECK_CONTROLLER_MODEL_SWITCH_ACCESS_H_
#define RAILCHECK_CONTROLLER_MODEL_SWITCH_ACCESS_H_

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

inline constexpr char kSnmp[] = "snmp";
inline constexpr std::array kGnmiPlatformNames = {"cumulus", "sonic", "eos", "openconfig"};

// Null if the fabric file gives no way to read the switch.
inline const v1::SwitchAccess* AccessOf(const v1::FabricSpec& spec, const std::string& name) {
  const auto matches = [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), name.c_str(), FNM_CASEFOLD) == 0;
  };
  for (const v1::SwitchAccess& access : spec.switch_access()) {
    if (access.switches().empty() || std::ranges::any_of(access.switches(), matches))
      return &access;
  }
  return nullptr;
}

// How old a switch's port counters may be. SNMP's is SONiC's, the longest known.
inline absl::Duration CounterLag(const v1::SwitchAccess& access) {
  if (access.lag_seconds() > 0) return absl::Seconds(access.lag_seconds());
  const std::string& platform = access.platform();
  return absl::Seconds(platform == kSnmp          ? 6
                       : platform == "openconfig" ? 5
                       : platform == "sonic"      ? 1
                                                  : 2);
}

// What to read. The ports' states and counters always are.
struct SwitchOrder {
  std::vector<std::string> switches;  // Each has an access.
  bool queues = false;
  bool inventory = false;  // Versions, modules and neighbours.
  absl::Duration after;    // So that the counters catch up first.
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MODEL_SWITCH_ACCESS_H_
