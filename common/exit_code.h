#ifndef RAILCHECK_COMMON_EXIT_CODE_H_
#define RAILCHECK_COMMON_EXIT_CODE_H_

namespace railcheck {

// The exit statuses of all three programs. Scripts depend on them.
inline constexpr int kExitPass = 0;
inline constexpr int kExitFail = 1;
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitIncomplete = 3;  // Also: the controller is unreachable.

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_EXIT_CODE_H_
