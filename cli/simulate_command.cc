#include <utility>

#include "cli/commands.h"
#include "cli/conclusion.h"
#include "cli/progress_view.h"
#include "common/hostfile.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "controller/config/fabric_file.h"
#include "controller/report/details.h"
#include "sim/faults_file.h"
#include "sim/simulation.h"

namespace railcheck {

namespace {

absl::StatusOr<sim::Result> SimulateInView(const sim::Scenario& scenario) {
  ProgressView view;
  return sim::Simulate(scenario, [&](v1::RunProgress progress) {
    progress.set_activity("simulated " + progress.activity());
    view.Show(progress);
  });
}

}  // namespace

CommandResult SimulateCommand(const Arguments& arguments) {
  sim::Scenario scenario{.switches = arguments.switches,
                         .seed = arguments.seed,
                         .server = sim::kServerModels[arguments.server.value_or(0)].kind};
  if (const std::optional<absl::Duration> time = arguments.queue_pair_time) {
    // With more, a round's set-up would miss the controller's deadline.
    if (*time > absl::Milliseconds(50))
      return absl::InvalidArgumentError("--queue-pair-time: give at most 50ms");
    scenario.server.nics.queue_pair_seconds = absl::ToDoubleSeconds(*time);
  }
  ASSIGN_OR_RETURN(scenario.built, LoadFabricFile(arguments.fabric));
  if (!arguments.faults.empty()) {
    ASSIGN_OR_RETURN(scenario.faults,
                     sim::LoadFaultsFile(arguments.faults, Fabric(scenario.built)));
  }
  ASSIGN_OR_RETURN(scenario.request, RequestOf(arguments));
  RETURN_IF_ERROR(PrepareOutput(arguments));
  ASSIGN_OR_RETURN(const sim::Result result, SimulateInView(scenario));
  return Conclude(arguments, result.report,
                  {[&] { return BuildDetails(*result.store, result.report.run()); },
                   [&](const std::string& /*run*/, const TextSink& sink) {
                     return WriteMeasurements(*result.store, result.run, sink);
                   }});
}

}  // namespace railcheck
