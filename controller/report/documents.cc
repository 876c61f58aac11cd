#include "controller/report/documents.h"

#include "common/json.h"
#include "controller/report/port_inventory.h"
#include "controller/report/repairs.h"
#include "controller/report/report_html.h"

namespace railcheck {

namespace {

std::string ReportJson(const v1::Report& report, const v1::ReportDetails& details) {
  v1::Report whole = report;
  *whole.mutable_inventory() = details.inventory();
  return ToJson(whole);
}

}  // namespace

const std::vector<Document>& Documents() {
  static const std::vector<Document> documents = {
      {"report.html", "text/html; charset=utf-8", ReportHtml},
      {"junit.xml", "application/xml", JunitXml},
      {"repairs.csv", "text/csv; charset=utf-8", RepairsCsv},
      {"inventory.csv", "text/csv; charset=utf-8", InventoryCsv},
      {"report.json", "application/json", ReportJson}};
  return documents;
}

}  // namespace railcheck
