#ifndef RAILCHECK_CLI_LAUNCH_BRIEFING_H_
#define RAILCHECK_CLI_LAUNCH_BRIEFING_H_

#include <string>

#include "absl/status/statusor.h"
#include "cli/launch/launch_options.h"
#include "cli/launch/launcher.h"
#include "cli/launch/temporary_controller.h"

namespace railcheck {

// The bytes of the agent's tarball.
absl::StatusOr<std::string> ReadAgentTarball(const LaunchOptions& options);

// What a delivery's hosts read before the tarball: the scripts, their settings and a new key.
absl::StatusOr<std::string> WriteBriefing(const Delivery& delivery, const LaunchOptions& options,
                                          const TemporaryController& controller,
                                          size_t tarball_size);

}  // namespace railcheck

#endif  // RAILCHECK_CLI_LAUNCH_BRIEFING_H_
