#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <iostream>
#include <optional>
#include <string>
#include <thread>

#include "absl/strings/str_cat.h"
#include "agent/child/child_main.h"
#include "agent/control/controller_link.h"
#include "agent/control/rails.h"
#include "agent/control/verbs_host.h"
#include "agent/frontend/frontend_host.h"
#include "agent/inspect/inspect.h"
#include "common/exit_code.h"
#include "common/log.h"
#include "common/stop_signals.h"
#include "common/transport.h"
#include "common/transport_flags.h"
#include "common/units.h"
#include "common/version.h"

namespace railcheck::agent {
namespace {

constexpr char kExamples[] = R"(Examples:
  railcheck-agent --controller head01:7470 --tls-dir /etc/railcheck/tls
  railcheck-agent --controller head01:7470 --insecure --devices 'mlx5_[0-7]'
  railcheck-agent --controller 127.0.0.1:7470 --name gpu001
  railcheck-agent inspect)";

constexpr char kInspectExamples[] = R"(Examples:
  sudo railcheck-agent inspect --lldp-wait 35s
  railcheck-agent inspect --json --devices 'mlx5_[0-7]'
  railcheck-agent inspect --sysfs-root copy-of-gpu017/sys
  sudo railcheck-agent inspect --lldp-wait 35s --bundle server.txtpb
  railcheck-agent inspect --from-bundle server.txtpb)";

struct Flags {
  std::string controller;
  std::string name;
  std::string devices = "*";
  TransportOptions transport;
  bool inspect = false;
  InspectOptions inspection;
};

std::string ShortHostName() {
  char name[256] = {};
  gethostname(name, sizeof(name) - 1);
  const std::string full = name;
  return full.substr(0, full.find('.'));
}

void AddDevicesFlag(CLI::App& app, Flags& flags) {
  app.add_option("--devices", flags.devices, "Use only the RDMA devices that match [all]")
      ->option_text("GLOB");
}

CLI::App* AddInspect(CLI::App& app, Flags& flags) {
  CLI::App* inspect = app.add_subcommand("inspect", "Show this host's facts; needs no controller");
  inspect->footer(kInspectExamples);
  inspect->add_flag("--json", flags.inspection.json, "Print JSON instead of tables");
  CLI::Option* root = inspect
                          ->add_option("--sysfs-root", flags.inspection.sysfs_root,
                                       "Read this copy of /sys, and nothing of this machine")
                          ->option_text("DIR");
  AddDevicesFlag(*inspect, flags);
  const auto set_wait = [&flags](const std::string& text) {
    const absl::StatusOr<absl::Duration> wait = ParseDuration(text);
    if (!wait.ok()) throw CLI::ValidationError("--lldp-wait", std::string{wait.status().message()});
    flags.inspection.lldp_wait = *wait;
  };
  inspect
      ->add_option_function<std::string>("--lldp-wait", set_wait,
                                         "Wait up to this long for LLDP on every cable [0s]")
      ->option_text("TIME")
      ->excludes(root);
  inspect
      ->add_option("--bundle", flags.inspection.bundle,
                   "Save all that was read, with addresses and serials replaced")
      ->option_text("FILE")
      ->excludes(root);
  inspect
      ->add_option("--from-bundle", flags.inspection.from_bundle,
                   "Read this saved bundle, and nothing of this machine")
      ->option_text("FILE")
      ->excludes("--sysfs-root", "--bundle", "--devices", "--lldp-wait");
  return inspect;
}

// Returns the exit status, if the program should end now.
std::optional<int> ParseFlags(int argc, char** argv, Flags& flags) {
  CLI::App app("Measures this host's RDMA ports for a railcheck controller.", "railcheck-agent");
  app.footer(kExamples);
  app.set_version_flag("--version", absl::StrCat("railcheck-agent ", Version()));
  CLI::Option* controller =
      app.add_option("--controller", flags.controller, "The controller to dial; required")
          ->option_text("HOST:PORT");
  app.add_option("--name", flags.name, "This host's name in the fabric file [its short host name]")
      ->option_text("HOST");
  AddDevicesFlag(app, flags);
  AddTransportFlags(app, flags.transport);
  const CLI::App* inspect = AddInspect(app, flags)->excludes(controller);
  try {
    app.parse(argc, argv);
    flags.inspect = inspect->parsed();
    if (!flags.inspect && controller->empty()) throw CLI::RequiredError("--controller");
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kExitPass : kExitBadInput;
  }
  if (flags.name.empty()) flags.name = ShortHostName();
  return std::nullopt;
}

void RaiseMemlockToHardLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_MEMLOCK, &limit);
}

int RunInspect(Flags flags) {
  RaiseMemlockToHardLimit();  // So that it shows the limit that the agent would have.
  flags.inspection.device_glob = flags.devices;
  const absl::StatusOr<std::string> text = Inspect(flags.inspection);
  if (!text.ok()) {
    std::cerr << "railcheck-agent: " << text.status().message() << "\n";
    return kExitBadInput;
  }
  return std::cout << *text << std::flush ? kExitPass : kExitIncomplete;
}

int Run(const Flags& flags) {
  const StopSignals signals;

  const auto dial = [&flags] { return DialController(flags.controller, flags.transport); };
  if (const auto channel = dial(); !channel.ok()) {
    std::cerr << "railcheck-agent: " << channel.status().message() << "\n";
    return kExitBadInput;
  }
  RaiseMemlockToHardLimit();
  const std::unique_ptr<Verbs> verbs = SystemVerbs();
  const std::shared_ptr<Kernel> kernel = SystemKernel(Sysfs("/sys"), flags.devices);
  VerbsHost rails(*verbs, {.device_glob = flags.devices, .kernel = kernel});
  FrontendHost host(rails, {.kernel = kernel});
  size_t ports = 0;
  for (const v1::PortFacts& port : host.ListPorts()) {
    if (const std::string* cause = WhyHidden(port)) {
      LogWarning(*cause);
    } else {
      ++ports;
    }
  }
  LogInfo(absl::StrCat("railcheck-agent ", Version(), " on ", flags.name, " dials ",
                       flags.controller, "; RDMA ports: ", ports));
  if (ports == 0) LogWarning(absl::StrCat("no RDMA device matches '", flags.devices, "'"));

  ControllerLink link(dial, flags.name, host);
  std::thread serving([&link] { link.Run(); });
  signals.Wait();
  LogInfo("stopping");
  link.Shutdown();
  serving.join();
  return kExitPass;
}

}  // namespace
}  // namespace railcheck::agent

int main(int argc, char** argv) try {
  if (argc == 2 && absl::string_view(argv[1]) == railcheck::agent::kChildArgument)
    railcheck::agent::RunAsChild();
  railcheck::KeepOpenSslAtExit();
  railcheck::agent::Flags flags;
  if (const auto status = railcheck::agent::ParseFlags(argc, argv, flags)) return *status;
  return flags.inspect ? railcheck::agent::RunInspect(flags) : railcheck::agent::Run(flags);
} catch (const std::exception& error) {
  std::cerr << "railcheck-agent: " << error.what() << "\n";
  return railcheck::kExitIncomplete;
}
