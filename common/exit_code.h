#ifndef RAILCHECK_COMMON_EXIT_CODE_H_
#define RAILCHECK_COMMON_EXIT_CODE_H_

#include <string_view>

namespace railcheck {

// The exit statuses of all three programs. Scripts depend on them.
inline constexpr int kExitPass = 0;
inline constexpr int kExitFail = 1;
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitIncomplete = 3;  // Also: the controller is unreachable.

// `railcheck health` exits as a Nagios plugin does instead.
inline constexpr int kNagiosUnknown = 3;
constexpr int NagiosStatus(std::string_view health) {
  if (health == "ok") return 0;
  if (health == "warning") return 1;
  return health == "critical" ? 2 : kNagiosUnknown;
}

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_EXIT_CODE_H_
