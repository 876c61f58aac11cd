#include "controller/config/csv.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"

namespace railcheck {

bool CsvReader::Next(SheetRow& row) {
  row.cells.clear();
  while (row.cells.empty() && !rest_.empty() && error_.empty()) {
    row.line = line_;
    do {
      if (row.cells.size() == kMaxSheetColumns)
        error_ = "the row has too many cells; save it as CSV";
      if (!error_.empty() || !TakeCell(row.cells.emplace_back())) return false;
    } while (absl::ConsumePrefix(&rest_, absl::string_view(&delimiter_, 1)));
    if (absl::ConsumePrefix(&rest_, "\n")) ++line_;
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
  }
  return !row.cells.empty();
}

bool CsvReader::TakeCell(std::string& cell) {
  rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
  if (absl::ConsumePrefix(&rest_, "\"") && !TakeQuoted(cell)) return false;
  size_t length = 0;
  while (length < rest_.size() && rest_[length] != delimiter_ && rest_[length] != '\n') ++length;
  cell.append(rest_.data(), length);
  rest_.remove_prefix(length);
  absl::StripAsciiWhitespace(&cell);
  return true;
}

bool CsvReader::TakeQuoted(std::string& cell) {
  while (true) {
    const size_t quote = rest_.find('"');
    if (quote == rest_.npos) {
      error_ = "a quotation mark is never closed; close it, or remove it";
      return false;
    }
    cell.append(rest_.data(), quote);
    rest_.remove_prefix(quote + 1);
    if (!absl::ConsumePrefix(&rest_, "\"")) break;
    cell += '"';
  }
  line_ += std::ranges::count(cell, '\n');
  // Text after the closing mark shows that it really opened a later cell, with rows lost between.
  const size_t next = rest_.find_first_not_of(' ');
  if (next == rest_.npos || rest_[next] == delimiter_ || rest_[next] == '\n' ||
      cell.find('\n') == cell.npos) {
    return true;
  }
  error_ = "a quotation mark is closed on a later line; close it in its cell, or remove it";
  return false;
}

}  // namespace railcheck
