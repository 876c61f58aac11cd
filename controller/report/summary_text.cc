#include "controller/report/summary_text.h"

#include <map>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/table.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/report/comparison_text.h"
#include "controller/report/workload_text.h"

namespace railcheck {
namespace {

constexpr int kSuspectsShown = 6;

std::string Rates(const v1::RailSummary::Spread& gbps) {
  if (gbps.median() == 0) return "-";
  return absl::StrCat(FormatRate(gbps.median() * 1e9), " (", FormatRate(gbps.min() * 1e9), ")");
}

std::string Times(const v1::RailSummary::Spread& us) {
  if (us.median() == 0) return "-";
  return absl::StrCat(FormatDuration(absl::Microseconds(us.median())), " (",
                      FormatDuration(absl::Microseconds(us.max())), ")");
}

std::string RailTable(const v1::Report& report) {
  std::vector<TableRow> rows = {
      {"Rail", "Ports passed", "Write (worst)", "Read (worst)", "Write latency", "Read latency"}};
  for (const v1::RailSummary& rail : report.rails()) {
    rows.push_back({absl::StrCat(rail.rail()), absl::StrCat(rail.passed(), " of ", rail.ports()),
                    Rates(rail.write_gbps()), Rates(rail.read_gbps()),
                    Times(rail.write_latency_us()), Times(rail.read_latency_us())});
  }
  const bool has_figures = std::any_of(
      report.rails().begin(), report.rails().end(),
      [](const v1::RailSummary& rail) { return rail.has_write_gbps() || rail.has_read_gbps(); });
  // Workloads have figures of their own.
  return has_figures || report.workloads().empty() ? FormatTable(rows) + "\n" : "";
}

// Each check by the gravest status of its items: "pass: link, pcie; fail: qos".
std::string ChecksText(const v1::Report& report) {
  const std::vector<std::string> statuses = {"skipped", "not_applicable", "pass",
                                             "warn",    "unknown",        "fail"};
  std::map<std::string, int> gravest;
  for (const v1::CheckSummary& item : report.checks()) {
    int& rank = gravest[item.check().substr(0, item.check().find('.'))];
    rank = std::max<int>(
        rank, std::find(statuses.begin(), statuses.end() - 1, item.status()) - statuses.begin());
  }
  std::map<int, std::vector<std::string>, std::greater<>> by_status;
  for (const auto& [check, rank] : gravest) by_status[rank].push_back(check);
  std::vector<std::string> parts;
  parts.reserve(by_status.size());
  for (const auto& [rank, checks] : by_status)
    parts.push_back(absl::StrCat(absl::StrReplaceAll(statuses[rank], {{"_", " "}}), " (",
                                 absl::StrJoin(checks, ", "), ")"));
  return parts.empty() ? "" : absl::StrCat("Host checks: ", absl::StrJoin(parts, "; "), "\n");
}

std::string CoverageText(const v1::Report& report) {
  const v1::Coverage& coverage = report.coverage();
  std::string text = absl::StrCat("Covered: ", Thousands(coverage.ports().measured()), " of ",
                                  Count(coverage.ports().planned(), "port"), ", ",
                                  Thousands(coverage.pairs().measured()), " of ",
                                  Count(coverage.pairs().planned(), "pair"));
  if (coverage.uplinks().planned() > 0) {
    absl::StrAppend(&text, ", ", Thousands(coverage.uplinks().measured()), " of ",
                    Count(coverage.uplinks().planned(), "uplink"));
    if (coverage.uplinks().group_only() > 0)
      absl::StrAppend(&text, " (", Thousands(coverage.uplinks().group_only()), " only as a group)");
  }
  text += "\n" + ChecksText(report);
  if (!report.hosts().borrowed().empty())
    absl::StrAppend(&text, "Borrowed as partners: ", report.hosts().borrowed(), "\n");
  for (const v1::HostCoverage::Exclusion& exclusion : report.hosts().excluded()) {
    absl::StrAppend(&text, "Excluded: ", exclusion.hosts(), exclusion.reason().empty() ? "" : ", ",
                    exclusion.reason(), "\n");
  }
  for (const std::string& gap : report.gaps()) absl::StrAppend(&text, "Incomplete: ", gap, "\n");
  for (const std::string& note : report.notes()) absl::StrAppend(&text, "Note: ", note, "\n");
  return text;
}

std::string RetestText(const v1::Report& report) {
  constexpr int kChangesShown = 8;
  if (report.earlier_runs().empty()) return "";
  const v1::EarlierRun& first = report.earlier_runs(0);
  std::string text = absl::StrCat("Retest: ", Count(report.rounds(), "round"), ", combined with ",
                                  Count(report.earlier_runs_size(), "earlier run"), "; the first, ",
                                  first.run(), ", took ", Thousands(first.rounds()), "\n");
  for (int i = 0; i < std::min(kChangesShown, report.changes_size()); ++i)
    absl::StrAppend(&text, "Changed: ", report.changes(i).part(), " ",
                    ChangeText(report.changes(i)), "\n");
  if (report.changes_size() > kChangesShown)
    absl::StrAppend(&text, "Changed: ", report.changes_size() - kChangesShown, " more\n");
  for (const v1::ReportFinding& finding : report.earlier_runs().rbegin()->fixed())
    absl::StrAppend(&text, "Fixed: ", finding.summary(), "\n");
  for (const v1::EarlierRun& run : report.earlier_runs()) {
    for (const v1::ReportFinding& finding : run.accepted())
      absl::StrAppend(&text, "Accepted under a changed limit: ", finding.summary(), "\n");
    for (const v1::ReportFinding& finding : run.no_longer_checked())
      absl::StrAppend(&text, "No longer checked: ", finding.summary(), "\n");
  }
  return text;
}

}  // namespace

std::string FindingText(const v1::ReportFinding& finding, const std::string& run) {
  const int shown = std::min(kSuspectsShown, finding.suspects_size());
  std::string text =
      absl::StrCat(finding.has_waiver() ? "WAIVED" : absl::AsciiStrToUpper(finding.severity()),
                   "  ", finding.summary(), "\n");
  if (shown > 0) {
    absl::StrAppend(
        &text, "      part: ",
        absl::StrJoin(finding.suspects().begin(), finding.suspects().begin() + shown, ", "),
        shown < finding.suspects_size()
            ? absl::StrCat(" and ", finding.suspects_size() - shown, " more")
            : "",
        "\n");
  }
  for (const std::string& line : finding.evidence()) absl::StrAppend(&text, "      ", line, "\n");
  absl::StrAppend(&text, "      action: ", finding.action(), "\n");
  if (finding.has_waiver())
    absl::StrAppend(&text, "      waived until ", finding.waiver().expires(), ": ",
                    finding.waiver().reason(), "\n");
  if (finding.has_run() && finding.run() != run)
    absl::StrAppend(&text, "      from run ", finding.run(), ", and not tested since\n");
  return text;
}

std::string SummaryText(const v1::Report& report) {
  std::string text = absl::StrCat(
      report.simulated() ? "Simulated run " : "Run ", report.run(), ", ", report.state(), " after ",
      FormatDuration(absl::Seconds(report.duration_seconds())), "\n\n", RailTable(report),
      WorkloadsText(report), RetestText(report), CoverageText(report));
  for (const v1::ReportFinding& finding : report.findings())
    absl::StrAppend(&text, "\n", FindingText(finding, report.run()));
  absl::StrAppend(&text, "\n", report.headline(), "\n");
  return text;
}

}  // namespace railcheck
