#include "controller/store/run_chain.h"

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"

namespace railcheck {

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

absl::Status AdoptBaselineWaivers(Store& store, v1::Profile& profile) {
  const absl::StatusOr<RunNumber> baseline = store.FindRun(kBaseline);
  if (absl::IsNotFound(baseline.status())) return absl::OkStatus();
  RETURN_IF_ERROR(baseline.status());
  ASSIGN_OR_RETURN(const v1::Report report, store.LoadReport(*baseline));
  *profile.mutable_waivers() = report.waivers();
  return absl::OkStatus();
}

absl::StatusOr<v1::RunDiff> CompareRuns(Store& store, const std::string& before,
                                        const std::string& after) {
  ASSIGN_OR_RETURN(const std::vector<StoredRun> a, LoadChain(store, before));
  ASSIGN_OR_RETURN(const std::vector<StoredRun> b, LoadChain(store, after));
  for (const StoredRun* run : {&a.back(), &b.back()}) {
    RETURN_IF_ERROR(CheckWhole(run->report));
    if (!run->record.has_fabric())
      return absl::InvalidArgumentError(absl::StrCat(
          "run ", run->report.run(), " has measured nothing; name another, from `railcheck runs`"));
  }
  return DiffOf(a, b);
}

}  // namespace railcheck
