#ifndef RAILCHECK_CONTROLLER_CONFIG_WORKBOOK_H_
#define RAILCHECK_CONTROLLER_CONFIG_WORKBOOK_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "controller/config/sheet_row.h"

namespace railcheck {

struct Worksheet {
  std::string name;            // Printable, and not empty.
  std::vector<SheetRow> rows;  // Without the empty ones. A row's line is its number.
};

// The sheets of an .xlsx or .ods file: at least one. A merged cell stands in each of its rows, and
// a date as 2003-01-02. Fails with InvalidArgument: "cause; fix".
absl::StatusOr<std::vector<Worksheet>> ReadWorkbook(absl::string_view bytes);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_WORKBOOK_H_
