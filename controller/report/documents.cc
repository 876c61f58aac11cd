#include "controller/report/documents.h"

#include "controller/report/json.h"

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

}  // namespace railcheck
