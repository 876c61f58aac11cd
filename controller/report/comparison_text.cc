#include "controller/report/comparison_text.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/table.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/results/comparison.h"

namespace railcheck {

namespace {

constexpr size_t kMostRows = 40;

std::string Section(const char* title, std::vector<TableRow> rows) {
  if (rows.empty()) return "";
  const size_t count = rows.size();
  rows.resize(std::min(count, kMostRows));
  for (TableRow& row : rows) row.insert(row.begin(), "");
  return absl::StrCat("\n", title, " (", Thousands(count), ")\n", FormatTable(rows),
                      count > kMostRows ? absl::StrCat("  and ", Thousands(count - kMostRows),
                                                       " more; --json has them all\n")
                                        : "");
}

std::string Section(const char* title,
                    const google::protobuf::RepeatedPtrField<v1::ReportFinding>& findings) {
  std::vector<TableRow> rows;
  for (const v1::ReportFinding& finding : findings) {
    rows.push_back({finding.has_waiver() ? "WAIVED" : absl::AsciiStrToUpper(finding.severity()),
                    finding.suspects().empty()
                        ? ""
                        : finding.suspects(0) + (finding.suspects_size() > 1 ? ", ..." : ""),
                    finding.summary()});
  }
  return Section(title, std::move(rows));
}

std::string Rate(double gbps) { return gbps > 0 ? FormatRate(gbps * 1e9) : "-"; }
std::string Time(double us) { return us > 0 ? FormatDuration(absl::Microseconds(us)) : "-"; }

}  // namespace

std::string ChangeText(const v1::HardwareChange& change) {
  return absl::StrCat(change.what(), ": ", change.before(), " -> ", change.after());
}

std::string DiffText(const v1::RunDiff& diff) {
  std::vector<TableRow> drifts;
  for (const v1::RunDiff::Drift& drift : diff.drifts()) {
    drifts.push_back(DriftRow(drift));
    if (drift.has_run()) drifts.back().push_back("in run " + drift.run());
  }
  std::vector<TableRow> changes;
  for (const v1::HardwareChange& change : diff.changes())
    changes.push_back({change.part(), ChangeText(change)});
  std::string text = absl::StrCat(
      Section("New", diff.new_findings()), Section("Fixed", diff.fixed_findings()),
      Section("Gone under a changed limit", diff.accepted_findings()),
      Section("Lasting", diff.lasting_findings()),
      Section("Not tested again", diff.untested_findings()),
      Section("Worse, and still within the limit", drifts), Section("Changed hardware", changes));
  if (text.empty()) text = "\nNo finding, no figure beyond noise, and no hardware has changed.\n";
  for (const std::string& note : diff.notes()) absl::StrAppend(&text, "Note: ", note, "\n");
  return FormatTable({{"From", diff.before().run(), diff.before().headline()},
                      {"To", diff.after().run(), diff.after().headline()}}) +
         text;
}

std::string HistoryText(const v1::PartHistory& history) {
  if (history.entries().empty())
    return absl::StrCat("None of these runs tested ", history.part(), ".\n");
  std::vector<TableRow> rows = {{"Run", "Profile", "Verdict", "Write", "Latency", "Light",
                                 "Temperature", "Raw BER", "Findings and changes"}};
  for (const v1::PartHistory::Entry& entry : history.entries()) {
    std::vector<std::string> events(entry.findings().begin(), entry.findings().end());
    for (const v1::HardwareChange& change : entry.changes()) {
      if (events.size() < 8)
        events.push_back((change.part() == history.part() ? "" : change.part() + " ") +
                         ChangeText(change));
    }
    rows.push_back(
        {entry.run(), entry.profile(), entry.verdict(), Rate(entry.write_gbps()),
         Time(entry.write_latency_us()),
         entry.has_rx_dbm() ? absl::StrFormat("%.1f dBm", entry.rx_dbm()) : "-",
         entry.has_temperature_c() ? absl::StrFormat("%.1f C", entry.temperature_c()) : "-",
         entry.has_raw_ber() ? absl::StrFormat("%.1e", entry.raw_ber()) : "-",
         absl::StrJoin(events, "; ")});
  }
  std::string title = history.part();
  if (absl::StartsWith(title, "module:")) {
    for (const v1::ModuleReading& last : history.entries().rbegin()->modules())
      absl::StrAppend(&title, ", last at ", last.end(), " (", last.part(), ")");
  }
  return absl::StrCat(title, "\n\n", FormatTable(rows));
}

}  // namespace railcheck
