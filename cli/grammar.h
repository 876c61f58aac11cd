#ifndef RAILCHECK_CLI_GRAMMAR_H_
#define RAILCHECK_CLI_GRAMMAR_H_

#include <CLI/CLI.hpp>
#include <map>

#include "cli/commands.h"

namespace railcheck {

// The commands, their flags and their help.
class Grammar {
 public:
  Grammar();

  CLI::App& app() { return app_; }
  // These are for after `app` has parsed a command line.
  const Arguments& arguments() const { return arguments_; }
  const std::map<const CLI::App*, Command>& commands() const { return commands_; }

 private:
  CLI::App& Add(const char* name, Command command, const char* summary, const char* examples);
  void AddOfflineCommands();
  void AddControllerCommands();
  void AddDiscover();
  void AddTopology();
  void AddProbe();
  void AddRepairLoop();
  void AddUpkeep();
  void AddAdministration();
  void AddWaivers(CLI::App& command);
  CLI::Option* AddIncludeBusy(CLI::App& command);
  void AddWait(CLI::App& command);
  void AddWaits(CLI::App& command);
  void AddController(CLI::App& command);
  void AddProfile(CLI::App& command);
  void AddFabric(CLI::App& command);
  void AddRun(CLI::App& command);
  CLI::Option* AddOut(CLI::App& command);
  void AddJson(CLI::App& command) { command.add_flag("--json", arguments_.json, "Print JSON"); }

  CLI::App app_{"Tests a GPU cluster's RDMA fabric, and names the parts to repair.", "railcheck"};
  Arguments arguments_;
  std::map<const CLI::App*, Command> commands_;
};

// An empty value is usually an unset shell variable, and must not widen a run to every host.
const CLI::Validator& NotEmpty();

}  // namespace railcheck

#endif  // RAILCHECK_CLI_GRAMMAR_H_
