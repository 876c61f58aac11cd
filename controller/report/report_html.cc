#include "controller/report/report_html.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/json.h"
#include "controller/report/deflate.h"
#include "controller/report/escape.h"
#include "controller/report/message_table.h"
#include "controller/report/page_assets.h"
#include "controller/report/port_inventory.h"
#include "controller/report/repairs.h"
#include "controller/report/summary_text.h"

namespace railcheck {

namespace {

// Without what the page has as tables, or does not show.
std::string RunJson(v1::Report report, v1::ReportDetails details) {
  report.clear_ports();
  report.clear_uplinks();
  for (v1::CheckSummary& check : *report.mutable_checks()) {
    check.clear_unknown_parts();
    check.clear_unseen_parts();
  }
  details.clear_ports();
  details.clear_inventory();
  return absl::StrCat("{\"report\":", ToCompactJson(report),
                      ",\"details\":", ToCompactJson(details), "}");
}

// A JSON object of deflated texts. A large fabric's rows are tables, which a browser reads much
// faster than JSON.
std::string PackedData(const v1::Report& report, const v1::ReportDetails& details) {
  std::string json;
  const auto add = [&](const char* name, const std::string& text) {
    absl::StrAppend(&json, json.empty() ? "{\"" : ",\n\"", name, "\":\"",
                    absl::Base64Escape(Deflated(text)), "\"");
  };
  add("run", RunJson(report, details));
  add("ports",
      TableOf(report.ports(), TableFormat::kTabs,
              {"host", "rail", "verdict", "write_send_gbps", "write_receive_gbps", "read_send_gbps",
               "read_receive_gbps", "write_latency_us", "read_latency_us", "run"}));
  add("port_details", TableOf(details.ports(), TableFormat::kTabs, {"leaf", "limit_gbps"}));
  add("uplinks", TableOf(report.uplinks(), TableFormat::kTabs,
                         {"part", "upper", "verdict", "up_gbps", "down_gbps", "run", "proved_by"}));
  add("inventory", TableOf(details.inventory(), TableFormat::kTabs));
  add("inventory.csv", InventoryCsv(report, details));
  add("repairs.csv", RepairsCsv(report, details));
  return json + "}";
}

}  // namespace

std::string ReportHtml(const v1::Report& report, const v1::ReportDetails& details) {
  std::string summary;
  for (const absl::string_view line : absl::StrSplit(SummaryText(report), '\n'))
    absl::StrAppend(&summary, Markup(line), "\n");
  // One pass, so that a mark in a host's name is not taken for the template's.
  return absl::StrReplaceAll(kPageHtml, {{"{{title}}", Markup(report.headline())},
                                         {"{{summary}}", summary},
                                         {"/*{{style}}*/", absl::StrCat(kCommonCss, kReportCss)},
                                         {"/*{{script}}*/", kPageScript},
                                         {"{{data}}", PackedData(report, details)}});
}

}  // namespace railcheck
