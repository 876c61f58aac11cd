// railcheck: the operator's command.

#include <csignal>
#include <iostream>
#include <string>
#include <vector>

#include "cli/grammar.h"
#include "cli/launch/launch_commands.h"
#include "cli/launch/launch_flags.h"
#include "common/exit_code.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/transport.h"

namespace railcheck {

namespace {

int Refuse(Grammar& grammar, const CLI::ParseError& error) {
  CLI::App& app = grammar.app();
  const std::vector<std::string> rest = app.remaining();
  if (error.get_exit_code() == 0 || !app.get_subcommands().empty() || rest.empty() ||
      rest[0].starts_with('-')) {
    if (app.exit(error) == 0) return kExitPass;
    // To a health check 2 means critical, and a mistyped flag must not drain a cluster.
    return app.got_subcommand("health") ? kNagiosUnknown : kExitBadInput;
  }
  std::vector<std::string> names;
  names.reserve(grammar.commands().size());
  for (const auto& [command, unused] : grammar.commands()) names.push_back(command->get_name());
  std::cerr << "railcheck: there is no command " << Quoted(rest[0]) << DidYouMean(rest[0], names)
            << "\nRun with --help for more information.\n";
  return kExitBadInput;
}

CommandResult Dispatch(Grammar& grammar) {
  const Arguments& arguments = grammar.arguments();
  const CLI::App* named = grammar.app().get_subcommands().front();
  const Command command = grammar.commands().at(named);
  if (!named->get_subcommands().empty()) named = named->get_subcommands().front();
  RETURN_IF_ERROR(CheckLaunchFlags(grammar.app(), *named, arguments));
  if (!arguments.launch.method.empty())
    return command == DiscoverCommand ? LaunchDiscovery(arguments) : LaunchRun(arguments);
  return arguments.state_dir.empty() ? command(arguments) : WithStoredRuns(command, arguments);
}

int RunCommandLine(int argc, char** argv) {
  Grammar grammar;
  CLI::App& app = grammar.app();
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return Refuse(grammar, error);
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return kExitBadInput;
  }
  const CommandResult result = Dispatch(grammar);
  if (result.ok()) return *result;
  const absl::Status& error = result.status();
  // A problem in a file opens with its name and line, as editors expect.
  const bool located = error.message().find(": ") < error.message().find(' ');
  std::cerr << (located ? "" : "railcheck: ") << error.message() << "\n";
  const bool bad_input = absl::IsInvalidArgument(error) || absl::IsNotFound(error) ||
                         absl::IsFailedPrecondition(error) || absl::IsPermissionDenied(error);
  return bad_input ? kExitBadInput : kExitIncomplete;
}

}  // namespace

}  // namespace railcheck

int main(int argc, char** argv) try {
  railcheck::KeepOpenSslAtExit();
  // Ctrl-C also ends the reader of a pipe, and the run must still be cancelled and written out.
  std::signal(SIGPIPE, SIG_IGN);
  return railcheck::RunCommandLine(argc, argv);
} catch (const std::exception& error) {
  std::cerr << "railcheck: " << error.what() << "\n";
  return railcheck::kExitIncomplete;
}
