#include "controller/exec/run_report.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "controller/results/left_alone.h"
#include "controller/results/regressions.h"
#include "controller/results/verdict.h"
#include "controller/stages/profiles.h"
#include "controller/store/run_chain.h"

namespace railcheck {

namespace {

bool LacksGpuStage(const Fabric& fabric, const v1::Profile& stored) {
  const auto has_one = [](const v1::Profile& profile) {
    return std::ranges::any_of(profile.stages(),
                               [](const v1::Stage& stage) { return stage.probe().gpu_memory(); });
  };
  const absl::StatusOr<v1::Profile> today = FindProfile(fabric.spec(), stored.name());
  return today.ok() && has_one(*today) && !has_one(stored);
}

}  // namespace

v1::Report EmptyReport(const Fabric& fabric, const v1::Profile& profile, const HostSelection& hosts,
                       v1::Report heading, const std::string& interruption) {
  PathCache paths(fabric, /*seed=*/0);
  Results results = Judge(fabric, hosts.scope(), profile, paths, /*seed=*/0)
                        .Assess(std::move(heading), interruption);
  AddSkippedHosts(fabric, hosts.skipped(), results.report);
  return Conclude(fabric, hosts.scope(), profile, std::move(results));
}

v1::Report ReportOf(const RunExecutor& executor, const v1::RunRequest& request,
                    const HostSelection& hosts, const std::optional<PriorRun>& prior, Store& store,
                    v1::Report heading, const std::string& interruption) {
  const Fabric& fabric = executor.fabric();
  const Scope& scope = hosts.scope();
  const v1::Profile& profile = executor.profile();
  Results results = executor.judge().Assess(std::move(heading), interruption);
  const Cables disturbed = executor.Disturbed();
  ExcuseDisturbed(fabric, disturbed, results);
  if (prior) CombineWith(*prior, fabric, scope, profile, executor.judge().audit(), results);
  if (prior && LacksGpuStage(fabric, profile)) {
    results.report.add_notes(
        absl::StrCat("GPU memory was not tried, since `", profile.name(),
                     "` had no stage for it when this run began. A new run has one."));
  }
  AddSkippedHosts(fabric, hosts.skipped(), results.report);
  if (!hosts.jobs().empty() && !request.load_uplinks() && MayHaveUplinks(fabric.spec())) {
    results.report.add_notes(
        absl::StrCat("No uplink that a job may be using was loaded, so ports beside ",
                     Count(hosts.jobs().size(), "host"),
                     " that may have jobs were tested only against idle leaf-mates."));
  }
  if (request.idle_only() && results.report.state() == kFinished &&
      !absl::IsNotFound(store.FindRun(kBaseline).status())) {
    if (const absl::StatusOr<std::vector<StoredRun>> baseline = LoadChain(store, kBaseline);
        baseline.ok()) {
      AddRegressions(fabric, *baseline, profile, Conclude(fabric, scope, profile, results),
                     disturbed, results);
    } else {
      results.report.add_notes(
          absl::StrCat("The baseline could not be read: ", baseline.status().message(), "."));
    }
  }
  return Conclude(fabric, scope, profile, std::move(results));
}

}  // namespace railcheck
