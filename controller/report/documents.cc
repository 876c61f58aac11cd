#include "controller/report/documents.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "controller/report/escape.h"
#include "controller/report/json.h"
#include "controller/report/page_assets.h"
#include "controller/report/summary_text.h"

namespace railcheck {

const std::vector<Document>& Documents() {
  static const std::vector<Document> documents = {
      {"report.html", "text/html; charset=utf-8", ReportHtml},
      {"junit.xml", "application/xml", JunitXml},
      {"repairs.csv", "text/csv; charset=utf-8", RepairsCsv},
      {"report.json", "application/json",
       [](const v1::Report& report, const v1::ReportDetails&) { return ToJson(report); }}};
  return documents;
}

std::string ReportHtml(const v1::Report& report, const v1::ReportDetails& details) {
  v1::Report shown = report;
  for (v1::PortSummary& port : *shown.mutable_ports()) {
    port.clear_counters();
    port.clear_proof();
  }
  for (v1::UplinkSummary& uplink : *shown.mutable_uplinks()) uplink.clear_proof();
  for (v1::CheckSummary& check : *shown.mutable_checks()) {
    check.clear_unknown_parts();
    check.clear_unseen_parts();
  }
  std::string summary;
  for (const absl::string_view line : absl::StrSplit(SummaryText(report), '\n'))
    absl::StrAppend(&summary, Markup(line), "\n");
  // One pass, so that a mark in a host's name is not taken for the template's.
  return absl::StrReplaceAll(
      kPageHtml, {{"{{title}}", Markup(report.headline())},
                  {"{{summary}}", summary},
                  {"/*{{style}}*/", kPageCss},
                  {"/*{{script}}*/", kPageScript},
                  {"{{data}}", absl::StrCat("{\"report\":", ToInlineJson(shown),
                                            ",\"details\":", ToInlineJson(details), "}")}});
}

std::string RepairsCsv(const v1::Report& report, const v1::ReportDetails& details) {
  std::string text =
      "rack,part,a_end,z_end,z_rack,cable,serial,kind,problem,action,finding,z_serial,faulty_end\n";
  for (const v1::Repair& repair : details.repairs()) {
    if (repair.finding() >= static_cast<uint32_t>(report.findings_size())) continue;
    const v1::ReportFinding& finding = report.findings(repair.finding());
    for (const std::string& field :
         {repair.rack(), repair.part(), repair.a_end(), repair.z_end(), repair.z_rack(),
          repair.cable(), repair.serial(), finding.kind(), finding.summary(), finding.action()})
      absl::StrAppend(&text, CsvField(field), ",");
    absl::StrAppend(&text, repair.finding() + 1, ",", CsvField(repair.z_serial()), ",",
                    CsvField(finding.end()), "\n");
  }
  return text;
}

}  // namespace railcheck
