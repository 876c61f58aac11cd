#include "controller/results/regressions.h"

#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text.h"
#include "controller/results/comparison.h"
#include "controller/results/stored_run.h"

namespace railcheck {

namespace {

// More ports than this have a common cause, and get one finding.
constexpr size_t kSeparatePorts = 8;

}  // namespace

void AddRegressions(const Fabric& fabric, const std::vector<StoredRun>& baseline,
                    const v1::Profile& profile, const v1::Report& report, const Cables& disturbed,
                    Results& results) {
  const v1::Report& before = baseline.back().report;
  if (!baseline.front().record.has_fabric() ||
      !ProbedAlike(baseline.front().record.profile(), profile)) {
    results.report.add_notes(
        absl::StrCat("It was not compared with the baseline, run ", before.run(),
                     ", whose first stage differs in pattern or probe settings."));
    return;
  }
  results.report.set_baseline(before.run());
  std::map<Part, std::vector<std::string>> worse;
  for (const v1::RunDiff::Drift& drift : DriftsBetween(before, report)) {
    const std::optional<Part> port = FindPart(fabric, drift.part());
    if (port && !disturbed.ports.contains(port->index))
      worse[*port].push_back(absl::StrJoin(DriftRow(drift), " "));
  }
  // A figure may rest on one measurement, and one in a thousand of those is odd. A real change
  // shows in writes and reads, or in both directions.
  std::erase_if(worse, [](const auto& port) { return port.second.size() < 2; });
  const bool separately = worse.size() <= kSeparatePorts;
  for (const auto& [port, lines] : worse) {
    if (separately || port == worse.begin()->first) {
      results.findings.push_back(
          {.kind = "regression",
           .summary = absl::StrCat(
               separately ? PartPhrase(fabric, port) + " is" : Count(worse.size(), "port") + " are",
               " worse than in the baseline, and still within the limits"),
           .action = "Look for what has changed with `railcheck diff` and `railcheck history`. If "
                     "it is meant, make a new baseline."});
    }
    Finding& finding = results.findings.back();
    finding.suspects.push_back(port);
    for (const std::string& line : lines) {
      if (finding.evidence.size() < kSeparatePorts) finding.evidence.push_back(line);
    }
  }
  results.report.add_notes(absl::StrCat("Compared with the baseline, run ", before.run(), ": ",
                                        Count(worse.size(), "port"),
                                        " got worse within the limits."));
}

}  // namespace railcheck
