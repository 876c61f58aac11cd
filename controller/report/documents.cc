#include "controller/report/documents.h"

#include "controller/report/port_inventory.h"
#include "controller/report/repairs.h"
#include "controller/report/report_html.h"
#include "controller/report/report_json.h"

namespace railcheck {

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
