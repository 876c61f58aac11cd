#include "controller/ops/retention.h"

#include <vector>

#include "common/status_macros.h"
#include "common/timestamp.h"
#include "controller/model/profile_names.h"

namespace railcheck {

namespace {

constexpr int kPrunedAtOnce = 20;  // Agents and commands are served in between.

bool IsRoutine(const v1::RunSummary& run) { return run.has_sweep() || run.profile() == kEpilog; }

// With the runs whose rounds its report is drawn from.
absl::Status KeepChain(const std::string& name, Store& store) {
  ASSIGN_OR_RETURN(const RunNumber number, store.FindRun(name));
  ASSIGN_OR_RETURN(const v1::Report report, store.LoadReport(number));
  if (report.has_retest_of()) RETURN_IF_ERROR(KeepChain(report.retest_of(), store));
  return store.KeepForGood(number);
}

absl::Status KeepWhatMustStay(Store& store) {
  if (store.FindRun(kBaseline).ok()) RETURN_IF_ERROR(KeepChain(kBaseline, store));
  ASSIGN_OR_RETURN(const std::vector<Store::ListedRun> runs, store.RunsKeptForNow());
  for (const auto& [number, summary] : runs) {
    if (IsRoutine(summary)) continue;
    ASSIGN_OR_RETURN(const v1::Report report, store.LoadReport(number));
    if (report.has_retest_of() || summary.profile() == "acceptance" ||
        summary.profile() == "handover")
      RETURN_IF_ERROR(KeepChain(summary.run(), store));
  }
  return absl::OkStatus();
}

v1::Report Pruned(v1::Report report) {
  report.set_thinned(true);
  report.clear_ports();
  report.clear_uplinks();
  report.clear_uncovered_uplinks();
  report.clear_grouped_uplinks();
  report.clear_checks();
  report.clear_notes();
  for (v1::WorkloadResult& workload : *report.mutable_workloads()) workload.clear_rows();
  report.add_notes("Retention has dropped this run's measurements, and its results for each part.");
  return report;
}

}  // namespace

absl::StatusOr<bool> PruneOldRuns(const v1::Upkeep::Retention& retention, absl::Time now,
                                  Store& store) {
  if (retention.seconds() == 0) return false;
  if (retention.all_runs()) RETURN_IF_ERROR(KeepWhatMustStay(store));
  ASSIGN_OR_RETURN(const std::vector<Store::ListedRun> runs, store.RunsKeptForNow());
  ASSIGN_OR_RETURN(const LatestRun::Choice newest, store.ChooseLatest());
  int thinned = 0;
  for (const auto& [number, summary] : runs) {
    if (number == newest.latest || number == newest.widest || !HasEnded(summary) ||
        (!retention.all_runs() && !IsRoutine(summary)))
      continue;
    ASSIGN_OR_RETURN(const int64_t bytes, store.BytesInUse());
    if (now - TimeOf(summary.started()) < absl::Seconds(retention.seconds()) &&
        static_cast<uint64_t>(bytes) <= retention.bytes())
      break;
    if (thinned++ == kPrunedAtOnce) return true;
    ASSIGN_OR_RETURN(v1::Report report, store.LoadReport(number));
    RETURN_IF_ERROR(store.Prune(number, Pruned(std::move(report))));
  }
  return false;
}

}  // namespace railcheck
