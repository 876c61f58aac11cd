#include "controller/config/cable_row.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "common/text.h"
#include "controller/config/spreadsheet_damage.h"

namespace railcheck {
namespace {

// "PSU1", "Outlet 3" and "Console". A cable's type is often left empty.
bool IsPowerOrConsolePort(absl::string_view port) {
  std::string word = Letters(port);
  word.erase(word.find_last_not_of("0123456789") + 1);
  for (const char* start : {"psu", "power", "pwr", "outlet", "inlet", "receptacle", "console"}) {
    if (absl::StartsWith(word, start)) return true;
  }
  return word == "ps" || word == "pem" || word == "con";
}

// NetBox exports "gpu1 (asset tag),gpu2" and "swp1 (label)".
std::vector<std::string> NetBoxNames(absl::string_view cell) {
  std::vector<std::string> names(1);
  int depth = 0;
  for (const char c : cell) {
    depth = std::max(0, depth + (c == '(' ? 1 : 0) - (c == ')' ? 1 : 0));
    if (c == ',' && depth == 0) {
      names.emplace_back();
    } else {
      names.back() += c;
    }
  }
  for (std::string& name : names) {
    absl::StripAsciiWhitespace(&name);
    if (absl::EndsWith(name, ")")) name = name.substr(0, name.find(" ("));
    absl::StripTrailingAsciiWhitespace(&name);
  }
  return names;
}

class RowParser {
  using enum SheetHeader::Column;
  static constexpr int kRequired = SheetHeader::kRequiredColumns;

 public:
  RowParser(const SheetHeader& header, const SheetRow& row, CableCollector& cables)
      : header_(header), row_(row), cables_(cables) {
    const bool is_export = Letters(header.Heading(kAPort)) == "terminationa";
    for (int column = 0; column < kRequired; ++column)
      names_[column] = is_export ? NetBoxNames(Cell(column)) : std::vector{Cell(column)};
  }

  void Parse() {
    if (IsNoCable() || IsOfAnotherKind()) return;
    const size_t legs = std::max(names_[kAPort].size(), names_[kZPort].size());
    for (size_t leg = 0; leg < legs; ++leg) {
      v1::CableSpec cable = Leg(leg, legs);
      if (cables_.Ignores(cable)) continue;
      if (IsUnconnected()) return cables_.LeaveOutUnconnected();
      if (const std::string problem = ProblemWithEnds(legs); !problem.empty())
        return cables_.Refuse(cable, problem);
      cable.mutable_a()->set_ip(Address(kAIp));
      cable.mutable_z()->set_ip(Address(kZIp));
      if (Letters(Cell(kAKind)) == "host") cables_.StateHost(cable.a().node());
      if (Letters(Cell(kZKind)) == "host") cables_.StateHost(cable.z().node());
      cables_.Add(std::move(cable));
    }
  }

 private:
  std::string Cell(int column) const { return Printable(row_.Cell(header_.position[column])); }

  std::string Filled(int column) const {
    const std::string text = Cell(column);
    return text == "-" || absl::EqualsIgnoreCase(text, "n/a") ? "" : text;
  }

  // A cell that only helps to find the cable, and so is no reason to refuse it.
  std::string Remark(int column) const {
    return IsFormulaError(Cell(column)) ? "" : Filled(column);
  }

  std::string Number(int column) const {
    return std::string(absl::StripSuffix(Remark(column), ".0"));
  }

  std::string Length() const {
    const std::string length = Number(kLength);
    const std::string unit =
        Letters(header_.Heading(kLength)) == "lengthm" ? "m" : Remark(kLengthUnit);
    return length.empty() || unit.empty() || !absl::ascii_isdigit(length.back())
               ? length
               : absl::StrCat(length, " ", unit);
  }

  std::string Address(int column) {
    return cables_.Address(row_.line, Filled(column), absl::StrCat(header_.Heading(column), ": "));
  }

  // A lone device has all the legs of its side.
  const std::string& Name(int column, size_t leg) const {
    return names_[column][std::min(leg, names_[column].size() - 1)];
  }

  v1::CableSpec Leg(size_t leg, size_t legs) const {
    v1::CableSpec cable;
    cable.mutable_a()->set_node(Name(kANode, leg));
    cable.mutable_a()->set_port(Name(kAPort, leg));
    cable.mutable_a()->set_rack(Cell(kARack));
    cable.mutable_a()->set_rack_unit(Number(kAUnit));
    cable.mutable_z()->set_node(Name(kZNode, leg));
    cable.mutable_z()->set_port(Name(kZPort, leg));
    cable.mutable_z()->set_rack(Cell(kZRack));
    cable.mutable_z()->set_rack_unit(Number(kZUnit));
    cable.set_type(Cell(kType));
    cable.set_label(Remark(kLabel));
    cable.set_length(Length());
    cable.set_line(row_.line);
    cable.set_leg_guessed(legs > 1);
    return cable;
  }

  // Comments, sums and notes, and the header again where two files were joined.
  bool IsNoCable() const {
    if ((Letters(Cell(kANode)) == Letters(header_.Heading(kANode)) &&
         Letters(Cell(kAPort)) == Letters(header_.Heading(kAPort))) ||
        (Cell(kANode) + Cell(kAPort) + Cell(kZNode) + Cell(kZPort)).empty()) {
      return true;
    }
    // A first column that railcheck does not read may number its rows "#1".
    const auto stored = header_.position.begin() + SheetHeader::kUniqueColumns;
    const bool reads_first = std::find(header_.position.begin(), stored, 0) != stored;
    return absl::StartsWith(row_.Cell(0), "#") && !IsFormulaError(row_.Cell(0)) &&
           (reads_first || row_.cells.size() == 1);
  }

  bool HasKind(absl::string_view word) const {
    return absl::StrContains(Letters(Cell(kAKind)), word) ||
           absl::StrContains(Letters(Cell(kZKind)), word);
  }

  // Sheets also list power and console cables, and NVLink.
  bool IsOfAnotherKind() const {
    return HasKind("powerport") || HasKind("consoleport") || HasKind("consoleserverport") ||
           Letters(Cell(kType)) == "power" || Letters(Cell(kProtocol)) == "nvlink" ||
           IsPowerOrConsolePort(Name(kAPort, 0)) || IsPowerOrConsolePort(Name(kZPort, 0));
  }

  // Outside NetBox, a sheet is a plan, and its status tells how far the installers have come.
  bool IsUnconnected() const {
    const std::string port = Letters(header_.Heading(kAPort));
    const std::string status = Letters(Cell(kStatus));
    return (port == "terminationa" || port == "sideaname" ||
            cables_.options().columns.contains("status")) &&
           (status == "planned" || absl::StartsWith(status, "decommission"));
  }

  std::string ProblemWithCell(int column, size_t legs) const {
    const std::string cell = Quoted(Cell(column));
    if (row_.Cell(header_.position[column]) != Cell(column))
      return cell + " has a line break, a tab or a control code; keep only the name";
    if (IsFormulaError(Cell(column))) return cell + " is a formula's error; correct the cell";
    if (IsDate(Name(column, 0))) {
      return absl::StrCat("a spreadsheet has made the date ", cell,
                          " of this name; format the column as text, and type it again");
    }
    const bool is_lone_node = (column == kANode || column == kZNode) && names_[column].size() == 1;
    if (names_[column].size() == legs || is_lone_node) return "";
    return absl::StrCat(cell, " names ", Count(std::ssize(names_[column]), "end"),
                        " of a cable with ", Count(static_cast<int64_t>(legs), "leg"),
                        "; give each leg of a breakout cable its own row");
  }

  std::string ProblemWithEnds(size_t legs) const {
    std::vector<std::string> empty;
    for (int column = 0; column < kRequired; ++column) {
      const std::string heading = Printable(header_.Heading(column));
      if (std::ranges::count(names_[column], "") > 0) {
        empty.push_back(heading);
      } else if (const std::string problem = ProblemWithCell(column, legs); !problem.empty()) {
        return absl::StrCat(heading, ": ", problem);
      }
    }
    if (!empty.empty()) {
      return absl::StrCat("nothing in ", absl::StrJoin(empty, ", "),
                          "; name both ends of the cable, or remove the row");
    }
    if (HasKind("frontport") || HasKind("rearport"))
      return "the cable ends at a patch panel; write the link from interface to interface";
    return "";
  }

  const SheetHeader& header_;
  const SheetRow& row_;
  CableCollector& cables_;
  std::vector<std::string> names_[kRequired];  // By column and leg.
};

}  // namespace

void ParseCableRow(const SheetHeader& header, const SheetRow& row, CableCollector& cables) {
  RowParser(header, row, cables).Parse();
}

}  // namespace railcheck
