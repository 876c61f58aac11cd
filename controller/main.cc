// railcheck-controller: schedules runs over the agents, judges and stores them, and serves metrics.

#include <sys/resource.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <iostream>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "common/exit_code.h"
#include "common/log.h"
#include "common/status_macros.h"
#include "common/stop_signals.h"
#include "common/transport.h"
#include "common/transport_flags.h"
#include "common/version.h"
#include "controller/config/fabric_file.h"
#include "controller/server/controller.h"

// jemalloc reads its settings from this variable. Messages are made on gRPC's and the switch
// readers' threads, and freed on the event loop's. With an arena for each, none reuses what another
// has freed, and the peak is half as high again. Each round's large arrays would also be given back
// to the system at once, and faulted in again.
extern "C" {
const char* malloc_conf = "narenas:1,oversize_threshold:0";
}

namespace railcheck {

namespace {

constexpr char kExamples[] = R"(Examples:
  railcheck-controller --state-dir /var/lib/railcheck
  railcheck-controller --fabric fabric.yaml --state-dir /var/lib/railcheck
  railcheck-controller --fabric fabric.yaml --state-dir /var/lib/railcheck \
      --listen 0.0.0.0:7470 --http 0.0.0.0:9470 --tls-dir /etc/railcheck/tls)";

struct Flags {
  std::optional<std::string> fabric;
  ControllerOptions options;
  bool no_busy_command = false;
};

// Returns the exit status, if the program should end now.
std::optional<int> ParseFlags(int argc, char** argv, Flags& flags) {
  CLI::App app("Tests a fabric through the railcheck agents on its hosts.", "railcheck-controller");
  app.footer(kExamples);
  app.set_version_flag("--version", absl::StrCat("railcheck-controller ", Version()));
  app.add_option_function<std::string>(
         "--fabric", [&](const std::string& path) { flags.fabric = path; },
         "The fabric file [none: for `railcheck discover`]")
      ->option_text("FILE");
  app.add_option("--state-dir", flags.options.state_dir, "Where runs are stored")
      ->option_text("DIR")
      ->required();
  app.add_option("--listen", flags.options.listen,
                 absl::StrCat("For agents and the railcheck command [", flags.options.listen, "]"))
      ->option_text("HOST:PORT");
  app.add_option("--http", flags.options.http,
                 absl::StrCat("For /metrics and /healthz [", flags.options.http, "]"))
      ->option_text("HOST:PORT");
  app.add_flag("--http-tls", flags.options.http_tls,
               "Serve that port over TLS, with the certificate of --tls-dir");
  app.add_flag("--temporary", flags.options.temporary,
               "Leave out the fabric file's sweeps, watch, draining and retention; "
               "end its runs when stopped");
  app.add_flag("--no-busy-command", flags.no_busy_command, "Leave out its busy_command");
  AddTransportFlags(app, flags.options.transport);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kExitPass : kExitBadInput;
  }
  return std::nullopt;
}

absl::StatusOr<v1::FabricSpec> LoadFabric(const Flags& flags) {
  if (!flags.fabric) return v1::FabricSpec();
  ASSIGN_OR_RETURN(v1::FabricSpec spec, LoadFabricFile(*flags.fabric));
  v1::Upkeep& upkeep = *spec.mutable_upkeep();
  if (flags.options.temporary) {
    upkeep.clear_sweeps();
    upkeep.clear_watch();
    upkeep.clear_drain_command();
    upkeep.clear_resume_command();
    upkeep.clear_retention();
  }
  if (flags.no_busy_command) upkeep.clear_busy_command();
  return spec;
}

void Announce(const Controller& controller, const v1::FabricSpec& spec, const Flags& flags) {
  LogInfo(absl::StrCat("railcheck-controller ", Version(),
                       flags.fabric ? " for " + spec.name() : " without a fabric file",
                       " listens on port ", controller.port(), ", with HTTP on port ",
                       controller.http_port()));
}

absl::StatusOr<v1::FabricSpec> Reread(const Flags& flags) {
  if (!flags.fabric)
    return absl::FailedPreconditionError("there is none; restart the controller with --fabric");
  return LoadFabric(flags);
}

// Gives the fabric to go on with, once the controller is idle; or nothing, if it is told to stop.
std::optional<v1::FabricSpec> AwaitNewFabric(const StopSignals& signals, const Flags& flags,
                                             Controller& controller) {
  std::optional<v1::FabricSpec> next;
  while (!next || !controller.RetireIfIdle()) {
    const int signal = next ? signals.WaitBriefly() : signals.Wait();
    if (signal == 0) continue;
    if (signal != SIGHUP) return std::nullopt;
    if (absl::StatusOr<v1::FabricSpec> spec = Reread(flags); spec.ok()) {
      LogInfo("the fabric file takes effect as soon as no run is in progress");
      next = *std::move(spec);
    } else {
      LogError(absl::StrCat("the fabric file was not reloaded: ", spec.status().message()));
    }
  }
  return next;
}

// Each agent takes a descriptor, and the soft limit is often 1,024. Commands inherit it, and some
// close every possible descriptor, so it stays below the billion that some containers allow.
void RaiseOpenFileLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 1 << 20));
  setrlimit(RLIMIT_NOFILE, &limit);
}

int Serve(const Flags& flags) {
  RaiseOpenFileLimit();
  const StopSignals signals(/*hangup=*/true);
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size is then told as a full disk is.
  std::signal(SIGPIPE, SIG_IGN);  // The reader of its log may go away.
  absl::StatusOr<v1::FabricSpec> spec = LoadFabric(flags);
  if (!spec.ok()) {
    std::cerr << spec.status().message() << "\n";
    return kExitBadInput;
  }
  const absl::StatusOr<std::unique_ptr<Controller>> controller =
      Controller::Start(*spec, flags.options);
  absl::Status serving = controller.status();
  while (serving.ok()) {
    Announce(**controller, *spec, flags);
    std::optional<v1::FabricSpec> next = AwaitNewFabric(signals, flags, **controller);
    if (!next) {
      LogInfo("stopping");
      return kExitPass;
    }
    serving = (*controller)->Load(*next);
    if (serving.ok()) {
      spec = *std::move(next);
    } else {
      LogError(absl::StrCat("the fabric file was not reloaded: ", serving.message()));
      serving = (*controller)->Load(*spec);
    }
  }
  std::cerr << "railcheck-controller: " << serving.message() << "\n";
  return kExitBadInput;
}

}  // namespace

}  // namespace railcheck

int main(int argc, char** argv) try {
  railcheck::KeepOpenSslAtExit();
  railcheck::Flags flags;
  if (const auto status = railcheck::ParseFlags(argc, argv, flags)) return *status;
  return railcheck::Serve(flags);
} catch (const std::exception& error) {
  std::cerr << "railcheck-controller: " << error.what() << "\n";
  return railcheck::kExitIncomplete;
}
