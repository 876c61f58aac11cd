#include "controller/exec/run_report.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/host_list.h"
#include "common/text.h"
#include "controller/results/left_alone.h"
#include "controller/results/regressions.h"
#include "controller/results/stored_run.h"
#include "controller/results/verdict.h"
#include "controller/results/waivers.h"
#include "controller/stages/patterns.h"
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

// Skipped is not passed.
void AddSkipped(const Fabric& fabric, const v1::Profile& profile, const HostSelection& hosts,
                v1::Report& report) {
  const char* const remedy = hosts.idle_only() ? "" : "; to test that anyway, add --include-busy";
  AddSkippedHosts(fabric, hosts.skipped(), remedy, report);
  for (const auto& [part, reason] : hosts.held_parts())
    report.add_gaps(absl::StrCat("skipped ", part, ": ", reason, remedy));
  if (!hosts.lacking_partners().empty())
    report.add_gaps(absl::StrCat(
        "too few idle partners for ", PartListText(hosts.lacking_partners()),
        ": other hosts are busy, held or without an agent, or lie across uplinks that are held or "
        "that a job may be using; run it again when more are free"));
  if (!hosts.missed_listing().empty())
    report.add_notes(absl::StrCat("Jobs were seen only by their queue pairs and traffic, since ",
                                  hosts.missed_listing(), "."));
  // The plan goes around these uplinks, so no part is left in doubt for them. A run on parts owes
  // only its named ones, and lists each that it missed.
  const bool crosses_leaves =
      !hosts.scope().IsOfOneHost() && !hosts.scope().has_parts() &&
      std::ranges::any_of(profile.stages(), [](const v1::Stage& stage) {
        return PatternOf(stage).subject != Subject::kPorts && !PatternOf(stage).sends_no_rdma;
      });
  if (!crosses_leaves || !hosts.IsSplitBy(fabric)) return;
  if (!hosts.idle_only() && !hosts.jobs().empty())
    report.add_gaps(absl::StrCat("skipped the uplinks that jobs may be using", remedy));
  if (const std::set<std::string>& nodes = hosts.below_holds(); !nodes.empty())
    report.add_gaps(
        absl::StrCat("skipped the uplinks of ",
                     CompressHostList(std::vector<std::string>(nodes.begin(), nodes.end())),
                     ": some are held", remedy));
}

// What a retest would have had in its plan, but for jobs and holds.
Cables SkippedByRetest(const RunExecutor& executor, const HostSelection& hosts,
                       const v1::Report& earlier) {
  Cables skipped{.ports = hosts.SkippedPorts()};
  if (skipped.empty() && !hosts.avoids_uplinks() && !hosts.scope().has_parts()) return skipped;
  const Fabric& fabric = executor.fabric();
  if (!hosts.scope().IsOfOneHost() && hosts.IsSplitBy(fabric))
    skipped.uplinks = hosts.AvoidedIn(fabric).Exposed(hosts.scope()).uplinks;
  for (const v1::UplinkSummary& uplink : earlier.uplinks()) skipped.Add(fabric, uplink.part());
  for (const UplinkId uplink : UplinksInScope(fabric, hosts.scope().WithoutFocus()))
    skipped.uplinks.erase(uplink);
  return skipped;
}

void CombineRetest(const RunExecutor& executor, const HostSelection& hosts, const PriorRun& prior,
                   Results& results) {
  const Fabric& fabric = executor.fabric();
  const auto combine = [&](const PriorRun& with) {
    CombineWith(with, fabric, hosts.scope(), executor.profile(), executor.judge().audit(), results);
  };
  const Cables skipped = SkippedByRetest(executor, hosts, prior.report);
  if (skipped.empty()) return combine(prior);
  // What lies outside its scope, the combination takes to be excluded, and drops.
  PriorRun rest = prior;
  std::vector<Finding> kept = TakeFindingsOn(fabric, skipped, rest.report);
  combine(rest);
  KeepEarlierResults(fabric, skipped, prior.report, std::move(kept), results);
}

}  // namespace

v1::Report EmptyReport(const Fabric& fabric, const v1::Profile& profile, const HostSelection& hosts,
                       Store& store, v1::Report heading, const std::string& interruption) {
  PathCache paths(fabric, /*seed=*/0);
  Results results = Judge(fabric, hosts.scope(), profile, paths, /*seed=*/0)
                        .Assess(std::move(heading), interruption);
  AddSkipped(fabric, profile, hosts, results.report);
  if (results.report.has_retest_of() && hosts.scope().empty()) {
    const absl::StatusOr<RunNumber> run = store.FindRun(results.report.retest_of());
    v1::Report earlier = run.ok() ? store.LoadReport(*run).value_or(v1::Report()) : v1::Report();
    Cables all{.ports = hosts.SkippedPorts()};
    for (UplinkId id = 0; id < std::ssize(fabric.uplinks()); ++id) all.uplinks.insert(id);
    results.findings = TakeFindingsOn(fabric, all, earlier);
  }
  return Conclude(fabric, hosts.scope(), profile, std::move(results));
}

v1::Report ReportOf(const RunExecutor& executor, const v1::RunRequest& request,
                    const HostSelection& hosts, const std::optional<PriorRun>& prior, Store& store,
                    v1::Report heading, const std::string& interruption) {
  const Fabric& fabric = executor.fabric();
  const Scope& scope = hosts.scope();
  const v1::Profile& profile = executor.profile();
  Results results = executor.judge().Assess(std::move(heading), interruption);
  Cables disturbed = executor.Disturbed();
  for (const HostId host : hosts.jobs()) {
    if (request.include_busy()) disturbed.Add(fabric, Part::Host(host));
  }
  ExcuseDisturbed(fabric, disturbed, results);
  if (prior) CombineRetest(executor, hosts, *prior, results);
  if (prior && LacksGpuStage(fabric, profile)) {
    results.report.add_notes(
        absl::StrCat("GPU memory was not tried, since `", profile.name(),
                     "` had no stage for it when this run began. A new run has one."));
  }
  AddSkipped(fabric, profile, hosts, results.report);
  if (!hosts.jobs().empty() && !hosts.shares_uplinks() && MayHaveUplinks(fabric.spec())) {
    results.report.add_notes(
        absl::StrCat("No uplink that a job may be using was loaded, so ports beside ",
                     Count(hosts.jobs().size(), "host"),
                     " that may have jobs were tested only against idle leaf-mates."));
  }
  const auto conclude = [&](Results all) {
    ReportFindings found;
    for (const Finding& finding : all.findings) *found.Add() = Written(fabric, finding);
    v1::Profile bound = profile;
    BindWaivers(fabric, found, *bound.mutable_waivers(), request.waivers().waivers());
    return Conclude(fabric, scope, bound, std::move(all));
  };
  if (request.idle_only() && results.report.state() == kFinished &&
      !absl::IsNotFound(store.FindRun(kBaseline).status())) {
    if (const absl::StatusOr<std::vector<StoredRun>> baseline = LoadChain(store, kBaseline);
        baseline.ok()) {
      AddRegressions(fabric, *baseline, profile, conclude(results), disturbed, results);
    } else {
      results.report.add_notes(
          absl::StrCat("The baseline could not be read: ", baseline.status().message(), "."));
    }
  }
  v1::Report report = conclude(std::move(results));
  const auto is_inherited = [&](const v1::ReportFinding& finding) {
    return finding.has_waiver() &&
           std::ranges::none_of(request.waivers().waivers(), [&](const v1::Waiver& given) {
             return given.part() == finding.waiver().part() &&
                    given.kind() == finding.waiver().kind();
           });
  };
  if (const auto inherited = std::ranges::count_if(report.findings(), is_inherited); inherited > 0)
    report.add_notes(absl::StrCat(Count(inherited, "fault"),
                                  " would fail but for waivers that an earlier run put in force. ",
                                  "To withdraw them, give `--waivers` a file without them."));
  return report;
}

}  // namespace railcheck
