#ifndef RAILCHECK_CLI_COMMANDS_H_
#define RAILCHECK_CLI_COMMANDS_H_

#include <functional>

#include "absl/status/statusor.h"
#include "cli/arguments.h"
#include "railcheck/v1/operator.pb.h"

namespace railcheck {

// A command's exit status, or why it could not do its work.
using CommandResult = absl::StatusOr<int>;
using Command = CommandResult (*)(const Arguments&);

// What `plan`, `simulate`, `run`, `retest` and `probe` are asked to do.
absl::StatusOr<v1::RunRequest> RequestOf(const Arguments& arguments);

// RunCommand, with a say in the report before it is printed and written.
CommandResult RunAndAmend(const Arguments& arguments,
                          const std::function<void(v1::Report&)>& amend);

// Checks that `discover` may write its files, so that it is not begun in vain.
absl::Status PrepareDiscovery(const Arguments& arguments);

// These need no controller.
CommandResult CheckCommand(const Arguments& arguments);
CommandResult PlanCommand(const Arguments& arguments);
CommandResult SimulateCommand(const Arguments& arguments);
CommandResult CertsCommand(const Arguments& arguments);

CommandResult DiscoverCommand(const Arguments& arguments);
CommandResult RunCommand(const Arguments& arguments);
CommandResult StatusCommand(const Arguments& arguments);
CommandResult RunsCommand(const Arguments& arguments);
CommandResult ShowCommand(const Arguments& arguments);
CommandResult CancelCommand(const Arguments& arguments);
CommandResult ReportCommand(const Arguments& arguments);
CommandResult SetBaselineCommand(const Arguments& arguments);
CommandResult DiffCommand(const Arguments& arguments);
CommandResult HistoryCommand(const Arguments& arguments);
CommandResult TopologyCommand(const Arguments& arguments);
CommandResult HoldCommand(const Arguments& arguments);
CommandResult ReleaseCommand(const Arguments& arguments);
CommandResult FindingsCommand(const Arguments& arguments);
CommandResult ExplainCommand(const Arguments& arguments);
CommandResult OpticsCommand(const Arguments& arguments);
CommandResult BackupCommand(const Arguments& arguments);
// Its exit status is a Nagios plugin's, and it fails in no other way.
CommandResult HealthCommand(const Arguments& arguments);

}  // namespace railcheck

#endif  // RAILCHECK_CLI_COMMANDS_H_
