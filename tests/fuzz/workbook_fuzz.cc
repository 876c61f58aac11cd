// The XML inside workbooks. The input stands for every part that has cells, strings or styles.

#include <string>

#include "common/text.h"
#include "controller/config/workbook.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/zipped.h"

namespace railcheck {
namespace {

void CheckWorkbook(const ZipParts& parts) {
  const absl::StatusOr<std::vector<Worksheet>> sheets = ReadWorkbook(Zipped(parts, ZIP_CM_STORE));
  if (!sheets.ok()) return;
  Require(!sheets->empty(), "a workbook has a sheet");
  for (const Worksheet& sheet : *sheets) {
    Require(!sheet.name.empty() && Printable(sheet.name) == sheet.name, "a sheet has a name");
    int last = 0;
    for (const SheetRow& row : sheet.rows) {
      Require(row.line > last, "rows are in order");
      Require(!row.cells.empty() && !row.cells.back().empty(), "a row ends with a filled cell");
      last = row.line;
    }
  }
}

}  // namespace
}  // namespace railcheck

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string xml{railcheck::AsText(data, size)};
  railcheck::CheckWorkbook(railcheck::XlsxParts({{"A", xml}}, xml, xml));
  railcheck::CheckWorkbook({{"content.xml", xml}});
  return 0;
}
