#ifndef RAILCHECK_CONTROLLER_CONFIG_CSV_H_
#define RAILCHECK_CONTROLLER_CONFIG_CSV_H_

#include <string>

#include "absl/strings/string_view.h"
#include "controller/config/sheet_row.h"

namespace railcheck {

// Reads RFC 4180 rows, one at a time, from text with "\n" line ends.
class CsvReader {
 public:
  // `text` must outlive the reader.
  CsvReader(absl::string_view text, char delimiter) : rest_(text), delimiter_(delimiter) {}

  // Reads the next row that is not empty. Returns false at the end, and on an error, which leaves
  // the line in `row` and the cause in error().
  bool Next(SheetRow& row);

  absl::string_view error() const { return error_; }

 private:
  bool TakeCell(std::string& cell);
  bool TakeQuoted(std::string& cell);

  absl::string_view rest_;
  char delimiter_;
  int line_ = 1;
  absl::string_view error_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_CSV_H_
