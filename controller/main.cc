// railcheck-controller: schedules runs over the agents, judges and stores them, and serves metrics.

#include <CLI/CLI.hpp>
#include <iostream>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "common/exit_code.h"
#include "common/log.h"
#include "common/stop_signals.h"
#include "common/transport_flags.h"
#include "common/version.h"
#include "controller/fabric/fabric_file.h"
#include "controller/serve/controller.h"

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
  AddTransportFlags(app, flags.options.transport);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kExitPass : kExitBadInput;
  }
  return std::nullopt;
}

int Serve(const Flags& flags) {
  const StopSignals signals;
  const absl::StatusOr<v1::FabricSpec> spec =
      flags.fabric ? LoadFabricFile(*flags.fabric) : v1::FabricSpec();
  if (!spec.ok()) {
    std::cerr << spec.status().message() << "\n";
    return kExitBadInput;
  }
  const auto controller = Controller::Start(*spec, flags.options);
  if (!controller.ok()) {
    std::cerr << "railcheck-controller: " << controller.status().message() << "\n";
    return kExitBadInput;
  }
  LogInfo(absl::StrCat("railcheck-controller ", Version(),
                       flags.fabric ? " for " + spec->name() : " without a fabric file",
                       " listens on port ", (*controller)->port(), ", with HTTP on port ",
                       (*controller)->http_port()));
  signals.Wait();
  LogInfo("stopping");
  return kExitPass;
}

}  // namespace

}  // namespace railcheck

int main(int argc, char** argv) try {
  railcheck::Flags flags;
  if (const auto status = railcheck::ParseFlags(argc, argv, flags)) return *status;
  return railcheck::Serve(flags);
} catch (const std::exception& error) {
  std::cerr << "railcheck-controller: " << error.what() << "\n";
  return railcheck::kExitIncomplete;
}
