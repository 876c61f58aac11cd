#include "controller/report/workload_text.h"

#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/table.h"
#include "common/units.h"
#include "controller/stages/figures.h"

namespace railcheck {
namespace {

constexpr int kMostLines = 16;

// A figure's name ends in its unit.
std::pair<std::string, std::string> TitleAndText(absl::string_view name, double value) {
  std::string text = absl::StrFormat("%.0f", value);
  if (absl::ConsumeSuffix(&name, "_gbps")) text = FormatRate(value * 1e9);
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

}  // namespace

std::string WorkloadsText(const v1::Report& report) {
  std::string text;
  for (const v1::WorkloadResult& result : report.workloads()) {
    absl::StrAppend(&text, result.pattern(), ": ",
                    absl::StrReplaceAll(result.status(), {{"_", " "}}), "; ", result.summary(),
                    "\n");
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

}  // namespace railcheck
