#ifndef RAILCHECK_CONTROLLER_MODEL_SKIPPED_CHECKS_H_
#define RAILCHECK_CONTROLLER_MODEL_SKIPPED_CHECKS_H_

#include <algorithm>

#include "absl/strings/string_view.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

// Skipping it accepts uplinks that were tested only as a group.
inline constexpr char kEachUplink[] = "uplinks.each";

// Whether an entry of `skip_checks` names the item, such as "qos.ecn", or its check.
inline bool NamesCheck(absl::string_view entry, absl::string_view item) {
  return entry == item || entry == item.substr(0, item.find('.'));
}

// Such a check is run only where switches are read.
inline bool IsOfSwitches(absl::string_view item) { return NamesCheck("switch", item); }

inline bool IsSkipped(const v1::FabricSpec& spec, absl::string_view item) {
  return std::ranges::any_of(spec.skip_checks(),
                             [&](const std::string& entry) { return NamesCheck(entry, item); });
}

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MODEL_SKIPPED_CHECKS_H_
