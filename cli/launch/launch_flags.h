#ifndef RAILCHECK_CLI_LAUNCH_LAUNCH_FLAGS_H_
#define RAILCHECK_CLI_LAUNCH_LAUNCH_FLAGS_H_

#include <CLI/CLI.hpp>

#include "absl/status/status.h"
#include "cli/arguments.h"

namespace railcheck {

// --launch and the flags that go with it.
void AddLaunchFlags(CLI::App& command, Arguments& arguments);

// The same for a command that starts a run, which needs a fabric file and a state folder too.
void AddLaunchedRunFlags(CLI::App& command, Arguments& arguments);

// --state-dir, for a command that reads stored runs.
void AddStateDirFlag(CLI::App& command, Arguments& arguments);

// Refuses those that do not go together, once `command` of `program` has been parsed.
absl::Status CheckLaunchFlags(const CLI::App& program, const CLI::App& command,
                              const Arguments& arguments);

}  // namespace railcheck

#endif  // RAILCHECK_CLI_LAUNCH_LAUNCH_FLAGS_H_
