#include "controller/store/run_chain.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "controller/model/profile_names.h"

namespace railcheck {

namespace {

absl::Status CheckComparable(const StoredRun& run) {
  RETURN_IF_ERROR(CheckWhole(run.report));
  if (run.record.has_fabric()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "run ", run.report.run(), " has measured nothing; name another, from `railcheck runs`"));
}

// A retest's figures are of the kind that the first run of its chain measured.
bool HasLikeFigures(Store& store, const StoredRun& first, const StoredRun& run) {
  if (!first.record.has_fabric()) return false;
  if (run.report.earlier_runs().empty())
    return ProbedAlike(first.record.profile(), run.record.profile());
  const absl::StatusOr<StoredRun> origin = LoadRun(store, run.report.earlier_runs(0).run());
  return origin.ok() && origin->record.has_fabric() &&
         ProbedAlike(first.record.profile(), origin->record.profile());
}

absl::StatusOr<v1::RunDiff> CompareWithNow(Store& store, const std::vector<StoredRun>& chain) {
  LaterResults later;
  RETURN_IF_ERROR(store.LoadState(kOpenFindingsState, later.open));
  ASSIGN_OR_RETURN(const std::vector<Store::ListedRun> runs, store.RunsAfter(chain.back().number));
  for (const Store::ListedRun& run : runs) later.runs.insert(run.summary.run());
  const auto add = [&](const StoredRun& run) {
    later.Add(run, HasLikeFigures(store, chain.front(), run));
    return std::ranges::any_of(chain.back().report.ports(), [&](const v1::PortSummary& port) {
      return !later.ports.contains(PartOf(port));
    });
  };
  RETURN_IF_ERROR(ForEachRunBackwards(store, runs, add));
  return DiffSince(chain, later);
}

}  // namespace

absl::StatusOr<StoredRun> LoadRun(Store& store, const std::string& name) {
  StoredRun run;
  ASSIGN_OR_RETURN(run.number, store.FindRun(name));
  ASSIGN_OR_RETURN(run.report, store.LoadReport(run.number));
  ASSIGN_OR_RETURN(run.record, store.LoadRecord(run.number));
  return run;
}

absl::StatusOr<std::vector<StoredRun>> LoadChain(Store& store, const std::string& name) {
  ASSIGN_OR_RETURN(StoredRun last, LoadRun(store, name));
  std::vector<StoredRun> chain;
  for (const v1::EarlierRun& earlier : last.report.earlier_runs()) {
    ASSIGN_OR_RETURN(chain.emplace_back(), LoadRun(store, earlier.run()));
  }
  chain.push_back(std::move(last));
  return chain;
}

absl::Status ForEachRunBackwards(Store& store, const std::vector<Store::ListedRun>& runs,
                                 absl::FunctionRef<bool(const StoredRun&)> visit) {
  constexpr int kMostEpilogChecks = 50;
  int epilog_checks = 0;
  for (auto listed = runs.rbegin(); listed != runs.rend(); ++listed) {
    if (!HasEnded(listed->summary)) continue;
    if (listed->summary.profile() == kEpilog) {
      if (epilog_checks == kMostEpilogChecks) continue;
      ++epilog_checks;
    }
    ASSIGN_OR_RETURN(const StoredRun run, LoadRun(store, listed->summary.run()));
    if (run.record.has_fabric() && !visit(run)) break;
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::RunDiff> CompareRuns(Store& store, const std::string& before,
                                        const std::string& after) {
  ASSIGN_OR_RETURN(const std::vector<StoredRun> a, LoadChain(store, before));
  RETURN_IF_ERROR(CheckComparable(a.back()));
  if (after.empty()) return CompareWithNow(store, a);
  ASSIGN_OR_RETURN(const std::vector<StoredRun> b, LoadChain(store, after));
  RETURN_IF_ERROR(CheckComparable(b.back()));
  return DiffOf(a, b);
}

}  // namespace railcheck
