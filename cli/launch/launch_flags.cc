#include "cli/launch/launch_flags.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "cli/grammar.h"
#include "common/child.h"

namespace railcheck {

namespace {

constexpr char kLaunchGroup[] = "Without a running controller";

template <typename Value>
CLI::Option* AddLaunchOption(CLI::App& command, const char* flag, const char* placeholder,
                             Value& value, const std::string& help) {
  return command.add_option(flag, value, help)
      ->option_text(placeholder)
      ->check(NotEmpty())
      ->allow_extra_args(false)
      ->group(kLaunchGroup);
}

bool WasGiven(const CLI::App& command, const char* flag) {
  const CLI::Option* option = command.get_option_no_throw(flag);
  return option != nullptr && option->count() > 0;
}

absl::Status CheckMethod(const CLI::App& command, const std::string& method) {
  // Each flag, with the one method that it is for, if any.
  constexpr std::pair<const char*, const char*> kFlags[] = {{"--ssh-user", kLaunchBySsh},
                                                            {"--ssh-config", kLaunchBySsh},
                                                            {"--ssh-option", kLaunchBySsh},
                                                            {"--slurm-option", kLaunchBySlurm},
                                                            {"--sudo", nullptr},
                                                            {"--advertise", nullptr},
                                                            {"--agent-tarball", nullptr},
                                                            {"--devices", nullptr},
                                                            {"--fabric", nullptr},
                                                            {"--state-dir", nullptr}};
  for (const auto& [flag, only] : kFlags) {
    if (WasGiven(command, flag) && (only == nullptr ? method.empty() : method != only)) {
      return absl::InvalidArgumentError(absl::StrCat(flag, " goes with --launch ",
                                                     only == nullptr ? "slurm|ssh" : only,
                                                     "; give that, or leave ", flag, " out"));
    }
  }
  if (!method.empty() && command.get_option_no_throw("--fabric") != nullptr &&
      !WasGiven(command, "--fabric"))
    return absl::InvalidArgumentError(
        "--launch needs --fabric FILE; `railcheck discover --launch` can write one");
  return absl::OkStatus();
}

}  // namespace

void AddLaunchFlags(CLI::App& command, Arguments& arguments) {
  LaunchOptions& launch = arguments.launch;
  AddLaunchOption(command, "--launch", "slurm|ssh", launch.method,
                  "Start a controller and the agents, and remove them afterwards")
      ->check(CLI::IsMember({kLaunchBySlurm, kLaunchBySsh}));
  command.add_flag("--sudo", launch.sudo, "Run the agents as root, for optics, LLDP and PCIe ACS")
      ->group(kLaunchGroup);
  AddLaunchOption(command, "--advertise", "HOST[:PORT]", launch.advertise,
                  "What the agents dial [where they see the launch come from, and a free port]");
  AddLaunchOption(command, "--agent-tarball", "FILE", launch.tarball,
                  "What is copied to every host [the installed agent for its machine]");
  AddLaunchOption(command, "--devices", "GLOB", launch.devices,
                  "The agents use only these RDMA devices; {host} is substituted [all]");
  AddLaunchOption(command, "--ssh-user", "USER", launch.ssh_user, "Whom ssh logs in as");
  AddLaunchOption(command, "--ssh-config", "FILE", launch.ssh_config,
                  "Read in place of ssh's own configuration");
  AddLaunchOption(command, "--ssh-option", "KEY=VALUE", launch.ssh_options,
                  "For ssh -o; may be repeated");
  AddLaunchOption(
      command, "--slurm-option", "OPTION", launch.slurm_options,
      "For salloc, or inside a job for srun, as --slurm-option=--partition=gpu; may be repeated");
}

void AddLaunchedRunFlags(CLI::App& command, Arguments& arguments) {
  AddLaunchFlags(command, arguments);
  AddLaunchOption(command, "--fabric", "FILE", arguments.fabric,
                  "The fabric file, which --launch needs");
  AddLaunchOption(command, "--state-dir", "DIR", arguments.state_dir,
                  absl::StrCat("Where runs are stored [state in --out, which is ",
                               kDefaultLaunchOut, " unless given]"));
}

void AddStateDirFlag(CLI::App& command, Arguments& arguments) {
  AddLaunchOption(command, "--state-dir", "DIR", arguments.state_dir,
                  "Use the runs in this folder, such as the --out of a --launch");
}

absl::Status CheckLaunchFlags(const CLI::App& program, const CLI::App& command,
                              const Arguments& arguments) {
  const std::string& method = arguments.launch.method;
  if (command.get_option_no_throw("--launch") != nullptr) {
    if (absl::Status fitting = CheckMethod(command, method); !fitting.ok()) return fitting;
  }
  if (method.empty() && arguments.state_dir.empty()) return absl::OkStatus();
  for (const char* flag : {"--controller", "--tls-dir", "--insecure"}) {
    // The variable counts as the program's flag, but may be meant for other commands.
    const bool is_inherited = absl::string_view(flag) == "--controller" &&
                              arguments.controller == Variable("RAILCHECK_CONTROLLER");
    if (WasGiven(command, flag) || (WasGiven(program, flag) && !is_inherited)) {
      return absl::InvalidArgumentError(absl::StrCat(
          method.empty() ? "--state-dir" : "--launch",
          " starts its own controller, with its own certificates; leave ", flag, " out"));
    }
  }
  return absl::OkStatus();
}

}  // namespace railcheck
