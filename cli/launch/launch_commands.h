#ifndef RAILCHECK_CLI_LAUNCH_LAUNCH_COMMANDS_H_
#define RAILCHECK_CLI_LAUNCH_LAUNCH_COMMANDS_H_

#include "cli/commands.h"

namespace railcheck {

// `run`, `retest` and `probe` with --launch.
CommandResult LaunchRun(Arguments arguments);

// `discover` with --launch.
CommandResult LaunchDiscovery(Arguments arguments);

// A command that reads stored runs, with --state-dir.
CommandResult WithStoredRuns(Command command, const Arguments& arguments);

}  // namespace railcheck

#endif  // RAILCHECK_CLI_LAUNCH_LAUNCH_COMMANDS_H_
