#include "controller/config/cabling_file.h"

#include <algorithm>
#include <initializer_list>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "common/text_file.h"
#include "controller/config/cabling_dot.h"
#include "controller/config/cabling_links.h"
#include "controller/config/cabling_sheet.h"
#include "controller/config/workbook.h"

namespace railcheck {
namespace {

bool HasEnding(const std::string& path, std::initializer_list<const char*> endings) {
  return std::ranges::any_of(
      endings, [&](const char* ending) { return absl::EndsWithIgnoreCase(path, ending); });
}

// A graph's comment may look like a sheet's header, so this is asked first.
bool HasGraphLine(absl::string_view text) {
  if (!absl::StrContains(text, '{') || !absl::StrContains(text, '}')) return false;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    line = absl::StripLeadingAsciiWhitespace(line);
    for (const char* word : {"graph ", "graph{", "digraph", "strict "}) {
      if (absl::StartsWithIgnoreCase(line, word)) return true;
    }
  }
  return false;
}

CablingRows Unreadable(const std::string& path, absl::string_view problem, Problems& problems) {
  problems.Add(path, 1, problem);
  return {};
}

}  // namespace

// The content decides the format. The name only picks the message for a file that is of none.
CablingRows ParseCablingFile(const std::string& path, absl::string_view bytes, Problems& problems,
                             const CablingOptions& options) {
  const CableCollector cables(path, options, problems);
  if (IsZipArchive(bytes)) {
    const absl::StatusOr<std::vector<Worksheet>> sheets = ReadWorkbook(bytes);
    return sheets.ok() ? ParseCablingSheets(*sheets, cables)
                       : Unreadable(path, sheets.status().message(), problems);
  }
  const absl::StatusOr<std::string> text = DecodeTextFile("this", bytes);
  if (text.ok() && HasGraphLine(*text)) return ParseCablingDot(*text, cables);
  if (text.ok() && HasCablingHeader(*text, options)) return ParseCablingSheet(*text, cables);
  if (HasEnding(path, {".xlsx", ".xlsm", ".xls", ".ods", ".fods"})) {
    return Unreadable(path,
                      "this is a workbook of an older kind, or has a password; save it as .xlsx "
                      "without one, or as CSV",
                      problems);
  }
  if (!text.ok()) return Unreadable(path, text.status().message(), problems);
  if (absl::StartsWith(absl::StripLeadingAsciiWhitespace(*text), "{") ||
      absl::StrContains(*text, "\"links\":") || absl::StrContains("\n" + *text, "\ntopology:") ||
      HasEnding(path, {".json", ".yml", ".yaml"})) {
    const YamlNode root = ParseYaml(path, *text, problems);
    const bool is_broken = root.kind == YamlNode::Kind::kNull && problems.count() > 0;
    return is_broken ? CablingRows() : ParseCablingLinks(root, cables);
  }
  if ((absl::StrContains(absl::AsciiStrToLower(*text), "graph") && absl::StrContains(*text, '{')) ||
      HasEnding(path, {".dot", ".gv"})) {
    return ParseCablingDot(*text, cables);
  }
  return ParseCablingSheet(*text, cables);
}

}  // namespace railcheck
