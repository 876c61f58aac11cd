#include "controller/report/regressions.h"

#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "controller/report/comparison.h"
#include "controller/report/comparison_text.h"
#include "controller/report/stored_run.h"

namespace railcheck {

namespace {

// More ports than this have a common cause, and get one finding.
constexpr size_t kSeparatePorts = 8;

}  // namespace

absl::Status AddRegressions(Store& store, const v1::Profile& profile,
                            const std::function<bool(const std::string& part)>& disturbed,
                            v1::Report& report) {
  if (absl::IsNotFound(store.FindRun(kBaseline).status())) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<StoredRun> baseline, LoadChain(store, kBaseline));
  const v1::Report& before = baseline.back().report;
  if (!baseline.front().record.has_fabric() ||
      !ProbedAlike(baseline.front().record.profile(), profile)) {
    report.add_notes(absl::StrCat("It was not compared with the baseline, run ", before.run(),
                                  ", whose first stage differs in pattern or probe settings."));
    return absl::OkStatus();
  }
  report.set_baseline(before.run());
  std::map<std::string, std::vector<std::string>> worse;
  for (const v1::RunDiff::Drift& drift : DriftsBetween(before, report)) {
    if (!disturbed(drift.part()))
      worse[drift.part()].push_back(absl::StrJoin(DriftRow(drift), " "));
  }
  // A figure may rest on one measurement, and one in a thousand of those is odd. A real change
  // shows in writes and reads, or in both directions.
  std::erase_if(worse, [](const auto& port) { return port.second.size() < 2; });
  const bool separately = worse.size() <= kSeparatePorts;
  v1::ReportFinding* finding = nullptr;
  for (const auto& [part, lines] : worse) {
    if (separately || finding == nullptr) {
      finding = report.add_findings();
      finding->set_severity("warn");
      finding->set_kind("regression");
      finding->set_summary(
          absl::StrCat(separately ? part.substr(part.find(':') + 1) + " is"
                                  : Count(worse.size(), "port") + " are",
                       " worse than in the baseline, and still within the limits"));
      finding->set_action(
          "Look for what has changed with `railcheck diff` and `railcheck history`. If it is "
          "meant, make a new baseline.");
    }
    finding->add_suspects(part);
    for (const std::string& line : lines) {
      if (finding->evidence_size() < static_cast<int>(kSeparatePorts)) finding->add_evidence(line);
    }
  }
  report.add_notes(absl::StrCat("Compared with the baseline, run ", before.run(), ": ",
                                Count(worse.size(), "port"), " got worse within the limits."));
  return absl::OkStatus();
}

}  // namespace railcheck
