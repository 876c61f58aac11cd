#include "controller/store/latest_run.h"

#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/host_list.h"
#include "common/status_macros.h"
#include "controller/model/profile_names.h"
#include "controller/store/store.h"

namespace railcheck {
namespace {

// Hosts that were excluded or skipped count, since the report names them with the reason.
bool WasAskedOfWholeFabric(const v1::Report& report, const v1::RunRecord& record) {
  if (!record.parts().empty()) return false;
  std::set<std::string> hosts;
  const auto add = [&hosts](const std::string& list) {
    if (const auto names = ExpandHostList(list); names.ok())
      hosts.insert(names->begin(), names->end());
  };
  add(report.hosts().list());
  for (const auto& excluded : report.hosts().excluded()) add(excluded.hosts());
  for (const auto& skipped : report.hosts().skipped()) add(skipped.hosts());
  return hosts.size() >= report.hosts().total() &&
         report.rails_size() >= record.fabric().plane_of_rail_size();
}

}  // namespace

LatestRun::Extent LatestRun::ExtentOf(const v1::Report& report, const v1::RunRecord& record) {
  if (report.state() == kCancelled && report.duration_seconds() == 0 && !record.has_fabric())
    return Extent::kCancelledInQueue;
  if (report.profile() == "probe") return Extent::kProbe;
  // Its record is gone. Retention spares the newest run of the whole fabric.
  if (report.thinned()) return Extent::kPartial;
  if (record.has_fabric())
    return WasAskedOfWholeFabric(report, record) ? Extent::kFabric : Extent::kPartial;
  return Extent::kUnmeasured;
}

absl::Status LatestRun::ListNewRuns() {
  ASSIGN_OR_RETURN(const std::vector<Store::ListedRun> added, store_.RunsAfter(listed_));
  for (const Store::ListedRun& run : added) {
    if (run.summary.profile() != kEpilog) runs_[run.number].ended = HasEnded(run.summary);
    listed_ = run.number;
  }
  return absl::OkStatus();
}

absl::Status LatestRun::Refresh(RunNumber run, Entry& entry) {
  if (entry.ended && entry.facts) return absl::OkStatus();
  ASSIGN_OR_RETURN(const v1::Report report, store_.LoadReport(run));
  ASSIGN_OR_RETURN(const v1::RunRecord record, store_.LoadRecord(run));
  Facts facts{.extent = ExtentOf(report, record),
              .passed = report.verdict() == "pass",
              .id = report.run(),
              .retest_of = report.retest_of(),
              .scope = absl::StrCat(record.parts(), " ", report.hosts().list())};
  for (const v1::RailSummary& rail : report.rails())
    absl::StrAppend(&facts.scope, " ", rail.rail());
  entry.ended = HasEnded(SummaryOf(report));
  entry.facts = std::move(facts);
  return absl::OkStatus();
}

absl::StatusOr<LatestRun::Choice> LatestRun::Choose() {
  const std::lock_guard lock(mutex_);
  RETURN_IF_ERROR(ListNewRuns());
  RunNumber widest = 0;
  Facts of_widest;
  RunNumber not_passed = 0;
  std::set<std::string> cleared;  // Ids and scopes.
  for (auto run = runs_.rbegin(); run != runs_.rend(); ++run) {
    RETURN_IF_ERROR(Refresh(run->first, run->second));
    const Facts facts = run->second.facts.value_or(Facts());
    if (widest == 0 || facts.extent < of_widest.extent) {
      widest = run->first;
      of_widest = facts;
    }
    if (facts.extent == Extent::kFabric) break;
    if (facts.extent > Extent::kUnmeasured) continue;
    if (facts.passed || cleared.contains(facts.id) || cleared.contains(facts.scope)) {
      cleared.insert(facts.scope);
      if (!facts.retest_of.empty()) cleared.insert(facts.retest_of);
    } else if (not_passed == 0) {
      not_passed = run->first;
    }
  }
  return Choice{.widest = widest,
                .latest = of_widest.passed && not_passed > widest ? not_passed : widest};
}

absl::StatusOr<RunNumber> LatestRun::InProgress() {
  const std::lock_guard lock(mutex_);
  RETURN_IF_ERROR(ListNewRuns());
  for (auto run = runs_.rbegin(); run != runs_.rend(); ++run) {
    if (!run->second.ended) RETURN_IF_ERROR(Refresh(run->first, run->second));
    if (!run->second.ended) return run->first;
  }
  return RunNumber{0};
}

}  // namespace railcheck
