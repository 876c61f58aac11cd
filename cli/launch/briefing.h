#ifndef RAILCHECK_CLI_LAUNCH_BRIEFING_H_
#define RAILCHECK_CLI_LAUNCH_BRIEFING_H_

#include <string>

#include "absl/status/statusor.h"
#include "cli/launch/launch_options.h"
#include "cli/launch/temporary_controller.h"

namespace railcheck {

// What a host reads before the tarball: the scripts, its settings and a new key.
absl::StatusOr<std::string> WriteBriefing(const std::string& host, const LaunchOptions& options,
                                          const TemporaryController& controller);

}  // namespace railcheck

#endif  // RAILCHECK_CLI_LAUNCH_BRIEFING_H_
