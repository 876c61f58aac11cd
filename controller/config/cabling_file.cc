#include "controller/config/cabling_file.h"

#include <algorithm>
#include <initializer_list>

#include "absl/strings/match.h"
#include "controller/config/cabling_dot.h"
#include "controller/config/cabling_sheet.h"

namespace railcheck {
namespace {

bool HasEnding(const std::string& path, std::initializer_list<const char*> endings) {
  return std::ranges::any_of(
      endings, [&](const char* ending) { return absl::EndsWithIgnoreCase(path, ending); });
}

}  // namespace

// The content decides the format. The name only picks the message for a file that is of neither.
CablingRows ParseCablingFile(const std::string& path, absl::string_view text, Problems& problems,
                             const std::vector<std::string>& ignored) {
  CableCollector cables(path, ignored, problems);
  if (StartsAsDotGraph(text) || (HasEnding(path, {".dot", ".gv"}) && !HasCablingHeader(text))) {
    return ParseCablingDot(text, std::move(cables));
  }
  if (HasEnding(path, {".xlsx", ".xlsm", ".xls", ".ods", ".fods"}) && !HasCablingHeader(text)) {
    problems.Add(path, 1, "this is a workbook; save its sheet of cables as CSV");
    return {};
  }
  return ParseCablingSheet(text, std::move(cables));
}

}  // namespace railcheck
