#include "controller/report/escape.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/text.h"

namespace railcheck {

std::string CsvField(absl::string_view text) {
  std::string field = Printable(text);
  // Some locales split at semicolons, whatever the file uses.
  for (size_t start = 0; start < field.size(); ++start) {
    if (start > 0 && field[start - 1] != ';') continue;
    const size_t first = field.find_first_not_of(" \"", start);
    if (first != std::string::npos && absl::StrContains("=+-@", field[first]))
      field.insert(start, 1, '\'');
  }
  if (field.find_first_of(",;\"") == std::string::npos) return field;
  return absl::StrCat("\"", absl::StrReplaceAll(field, {{"\"", "\"\""}}), "\"");
}

std::string Markup(absl::string_view text) {
  // The last two are UTF-8 that XML forbids.
  return absl::StrReplaceAll(Printable(text), {{"&", "&amp;"},
                                               {"<", "&lt;"},
                                               {">", "&gt;"},
                                               {"\"", "&quot;"},
                                               {"'", "&#39;"},
                                               {"\uFFFE", "?"},
                                               {"\uFFFF", "?"}});
}

}  // namespace railcheck
