#ifndef RAILCHECK_CONTROLLER_CONFIG_SHEET_ROW_H_
#define RAILCHECK_CONTROLLER_CONFIG_SHEET_ROW_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace railcheck {

inline constexpr size_t kMaxSheetColumns = 16'384;  // As many as a spreadsheet has.

struct SheetRow {
  int line = 0;                    // Where the row starts.
  std::vector<std::string> cells;  // Trimmed, and without the empty ones at the end.

  // Empty for a column that the row lacks.
  absl::string_view Cell(int column) const {
    if (column < 0 || column >= std::ssize(cells)) return "";
    return cells[column];
  }
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_SHEET_ROW_H_
