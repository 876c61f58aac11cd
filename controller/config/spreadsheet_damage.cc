#include "controller/config/spreadsheet_damage.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace railcheck {
namespace {

bool IsNumberIn(absl::string_view text, int min, int max) {
  int number = 0;
  return absl::SimpleAtoi(text, &number) && number >= min && number <= max;
}

bool IsDay(absl::string_view text) { return text.size() <= 2 && IsNumberIn(text, 1, 31); }
bool IsYear(absl::string_view text) { return IsNumberIn(text, 1900, 2099); }

// Only as spreadsheets spell them, since "mar-01" may well be a switch.
bool IsMonth(absl::string_view text) {
  constexpr const char* kMonths[] = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                     "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
  return std::ranges::count(kMonths, text) > 0;
}

bool IsDecimal(absl::string_view text) {
  return text.find_first_not_of("0123456789.") == text.npos && !absl::StartsWith(text, ".") &&
         std::ranges::count(text, '.') == 1;
}

}  // namespace

bool IsFormulaError(absl::string_view cell) {
  constexpr const char* kErrors[] = {"#N/A",  "#REF!",  "#NAME?",  "#VALUE!", "#DIV/0!",
                                     "#NUM!", "#NULL!", "#SPILL!", "#ERROR!"};
  return std::ranges::count(kErrors, cell) > 0;
}

bool IsDate(absl::string_view cell) {
  constexpr size_t kLongest = sizeof("2003-01-02 00:00:00");
  if (cell.size() > kLongest) return false;
  const std::vector<absl::string_view> parts =
      absl::StrSplit(cell, absl::ByAnyChar("/-. "), absl::SkipEmpty());
  if (parts.size() < 2) return false;
  if (IsDay(parts[0]) && IsMonth(parts[1])) return true;
  if (parts.size() == 2) return IsMonth(parts[0]) && IsNumberIn(parts[1], 0, 99);
  return IsDay(parts[1]) &&
         ((IsDay(parts[0]) && IsYear(parts[2])) || (IsYear(parts[0]) && IsDay(parts[2])));
}

void RestoreWholePortNumbers(std::vector<v1::CableSpec>& cables) {
  std::vector<std::string*> ports;
  for (v1::CableSpec& cable : cables) {
    for (v1::CableSpec::End* end : {cable.mutable_a(), cable.mutable_z()}) {
      if (!IsDecimal(end->port())) continue;
      if (!absl::EndsWith(end->port(), ".0")) return;
      ports.push_back(end->mutable_port());
    }
  }
  for (std::string* port : ports) port->resize(port->find('.'));
}

}  // namespace railcheck
