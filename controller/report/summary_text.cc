#include "controller/report/summary_text.h"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/table.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/report/comparison_text.h"
#include "controller/stages/figures.h"

namespace railcheck {
namespace {

constexpr int kSuspectsShown = 6;
constexpr int kMostLines = 16;  // Of a workload's table, and of its events.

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
  const bool has_figures = std::ranges::any_of(report.rails(), [](const v1::RailSummary& rail) {
    return rail.has_write_gbps() || rail.has_read_gbps();
  });
  // Workloads have figures of their own.
  return has_figures || report.workloads().empty() ? FormatTable(rows) + "\n" : "";
}

// A figure's name ends in its unit.
std::pair<std::string, std::string> TitleAndText(absl::string_view name, double value) {
  std::string text = absl::StrFormat("%.0f", value);
  if (absl::ConsumeSuffix(&name, "_gbps")) text = FormatRate(value * 1e9);
  if (absl::ConsumeSuffix(&name, "_gbyte_per_s")) text = FormatByteRate(value * 8e9);
  if (absl::ConsumeSuffix(&name, "_us")) text = FormatDuration(absl::Microseconds(value));
  if (absl::ConsumeSuffix(&name, "_seconds")) text = FormatDuration(absl::Seconds(value));
  if (absl::ConsumeSuffix(&name, "_bytes")) text = FormatSize(value);
  if (absl::EndsWith(name, "share") || name == "fairness") text = Percent(value);
  return {absl::StrReplaceAll(name, {{"_", " "}}), text};
}

std::string RowsText(const v1::WorkloadResult& result) {
  std::set<std::string> names;
  for (const v1::WorkloadResult::Row& row : result.rows()) {
    for (const auto& [name, value] : row.figures()) names.insert(name);
  }
  std::vector<TableRow> table = {{""}};
  for (const std::string& name : names) table[0].push_back(TitleAndText(name, 0).first);
  table[0].emplace_back();
  for (const v1::WorkloadResult::Row& row : result.rows()) {
    TableRow& line = table.emplace_back(TableRow{row.subject()});
    for (const std::string& name : names)
      line.push_back(
          row.figures().contains(name) ? TitleAndText(name, row.figures().at(name)).second : "-");
    line.push_back(row.remark());
  }
  std::string text;
  for (const absl::string_view line : absl::StrSplit(FormatTable(table), '\n', absl::SkipEmpty()))
    absl::StrAppend(&text, "  ", absl::StripTrailingAsciiWhitespace(line), "\n");
  return text;
}

// Each workload's line, with its table where that is short. Empty if the run has none.
std::string WorkloadsText(const v1::Report& report) {
  std::string text;
  for (const v1::WorkloadResult& result : report.workloads()) {
    absl::StrAppend(&text, result.pattern(), ": ",
                    result.waived() ? "waived" : absl::StrReplaceAll(result.status(), {{"_", " "}}),
                    "; ", result.summary(), "\n");
    if (result.has_environment()) absl::StrAppend(&text, "  export ", result.environment(), "\n");
    // Among several stages the summaries are enough, and report.json has the rest.
    if (report.workloads_size() == 1 && !result.rows().empty() && result.rows_size() <= kMostLines)
      text += RowsText(result);
    for (int i = 0; i < std::min(kMostLines, result.events_size()); ++i) {
      const v1::WorkloadResult::Event& event = result.events(i);
      const auto shown = event.suspects().begin() + std::min(event.suspects_size(), 4);
      absl::StrAppend(&text, "  ", event.time(), "  ", event.summary(), " (",
                      absl::StrJoin(event.suspects().begin(), shown, ", "),
                      shown == event.suspects().end() ? ")\n" : ", ...)\n");
    }
  }
  return text.empty() ? "" : text + "\n";
}

// Each check by the gravest status of its items: "pass: link, pcie; fail: qos".
std::string ChecksText(const v1::Report& report) {
  const std::vector<std::string> statuses = {
      "skipped", "not_applicable", "pass", "beyond_hardware", "waived", "warn", "unknown", "fail"};
  std::map<std::string, int> gravest;
  for (const v1::CheckSummary& item : report.checks()) {
    int& rank = gravest[item.check().substr(0, item.check().find('.'))];
    rank = std::max<int>(rank, std::find(statuses.begin(), statuses.end() - 1,
                                         item.waived() ? "waived" : item.status()) -
                                   statuses.begin());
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
  if (finding.has_worse_than_waiver())
    absl::StrAppend(&text, "      to agree to this, give its waiver `at_worst: {",
                    finding.worse_than_waiver().measure(), ": ",
                    finding.worse_than_waiver().figure(), "}`\n");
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
