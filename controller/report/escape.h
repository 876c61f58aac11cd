#ifndef RAILCHECK_CONTROLLER_REPORT_ESCAPE_H_
#define RAILCHECK_CONTROLLER_REPORT_ESCAPE_H_

#include <string>

#include "absl/strings/string_view.h"

namespace railcheck {

// One field of a CSV file. A spreadsheet shows it as text, and never runs it as a formula.
std::string CsvField(absl::string_view text);

// Text for an element or a quoted attribute, in HTML or XML.
std::string Markup(absl::string_view text);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_ESCAPE_H_
