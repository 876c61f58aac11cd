// report.html: the page of controller/report/page, with one run's data in it.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "controller/report/documents.h"
#include "controller/report/escape.h"
#include "controller/report/json.h"
#include "controller/report/page_assets.h"
#include "controller/report/summary_text.h"

namespace railcheck {

std::string ReportHtml(const v1::Report& report, const v1::ReportDetails& details) {
  v1::Report shown = report;
  for (v1::PortSummary& port : *shown.mutable_ports()) {
    port.clear_counters();
    port.clear_proof();
  }
  for (v1::UplinkSummary& uplink : *shown.mutable_uplinks()) uplink.clear_proof();
  for (v1::CheckSummary& check : *shown.mutable_checks()) check.clear_unknown_parts();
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

}  // namespace railcheck
