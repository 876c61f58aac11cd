#ifndef RAILCHECK_COMMON_VERSION_H_
#define RAILCHECK_COMMON_VERSION_H_

namespace railcheck {

// The version of this build, such as "0.1.0".
const char* Version();

// Of the agent's stream. It rises only when an agent and a controller can no longer work together.
inline constexpr unsigned kAgentProtocol = 1;

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_VERSION_H_
