#ifndef RAILCHECK_COMMON_LOG_H_
#define RAILCHECK_COMMON_LOG_H_

#include "absl/strings/string_view.h"

namespace railcheck {

// Each writes one time-stamped line to standard error. They take finished text so that spdlog's
// headers are compiled once. SPDLOG_LEVEL=debug in the environment shows the debug lines.
void LogDebug(absl::string_view message);
void LogInfo(absl::string_view message);
void LogWarning(absl::string_view message);
void LogError(absl::string_view message);

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_LOG_H_
