#include "controller/config/cabling_sheet.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "common/text.h"
#include "controller/config/csv.h"
#include "controller/config/ip_address.h"
#include "controller/config/spreadsheet_damage.h"

namespace railcheck {
namespace {

enum Column {
  kANode,
  kAPort,
  kZNode,
  kZPort,
  kAIp,
  kZIp,
  kARack,
  kZRack,
  kType,
  kAKind,
  kZKind,
  kProtocol,
  kLabel,
  kLength,
  kLengthUnit,
  kAUnit,
  kZUnit,
  kColumnCount
};
constexpr int kRequiredColumns = kZPort + 1;
constexpr int kUniqueColumns = kType + 1;  // Of the others, a sheet may have several.

// Each column's headings, by precedence: railcheck's (NVIDIA's differ only in their dashes),
// NVIDIA's older sheet's, NetBox's import's, and its export's since and before version 3.3.
constexpr std::array<const char*, 6> kHeadings[kColumnCount] = {
    {"a_node", "A-Node Name", "side_a_device", "Device A", "Side A"},
    {"a_port", "side_a_name", "Termination A"},
    {"z_node", "Z-Node Name", "side_b_device", "Device B", "Side B", "b_node"},
    {"z_port", "side_b_name", "Termination B", "b_port"},
    {"a_ip"},
    {"z_ip", "b_ip"},
    {"a_rack", "Rack A"},
    {"z_rack", "Rack B", "b_rack"},
    {"type", "cable_type"},
    {"A-Type", "side_a_type"},
    {"Z-Type", "side_b_type"},
    {"Protocol"},
    {"label", "cable_label", "cable_id", "a_label", "Source Label"},
    {"length", "cable_length", "Length (m)"},
    {"length_unit"},
    {"a_rack_unit", "a_unit", "A-RU", "A-U"},
    {"z_rack_unit", "z_unit", "Z-RU", "Z-U", "b_rack_unit", "b_unit"},
};

constexpr int kMaxTitleRows = 100;

// "A Node", "a-node" and "a_node" are one heading.
std::string Letters(absl::string_view heading) {
  std::string letters = absl::AsciiStrToLower(heading);
  std::erase_if(letters, [](char c) { return !absl::ascii_isalnum(c); });
  return letters;
}

struct Header {
  CsvReader reader;  // Placed after the header.
  CsvRow row;
  std::array<int, kColumnCount> position{};  // -1 for a column that the file lacks.
  std::vector<std::string> missing;
  std::vector<std::string> repeated;

  absl::string_view Heading(int column) const { return row.Cell(position[column]); }
};

Header ReadAsHeader(const CsvReader& reader, const CsvRow& row) {
  Header header{reader, row};
  header.position.fill(-1);
  std::vector<std::string> headings(row.cells.size());
  std::ranges::transform(row.cells, headings.begin(), Letters);
  for (int column = 0; column < kColumnCount; ++column) {
    for (const char* heading : kHeadings[column]) {
      if (heading == nullptr) break;
      const auto found = std::ranges::find(headings, Letters(heading));
      if (found == headings.end()) continue;
      header.position[column] = found - headings.begin();
      if (column < kUniqueColumns && std::count(found, headings.end(), *found) > 1) {
        header.repeated.emplace_back(heading);
      }
      break;
    }
    if (header.position[column] < 0 && column < kRequiredColumns) {
      header.missing.emplace_back(kHeadings[column][0]);
    }
  }
  return header;
}

// The header also settles the delimiter: only the right one splits it into known names.
Header FindLikeliestHeader(absl::string_view text) {
  Header best = ReadAsHeader(CsvReader("", ','), {.line = 1});
  for (const char delimiter : {',', ';', '\t', '|'}) {
    CsvReader reader(text, delimiter);
    CsvRow row;
    for (int i = 0; i <= kMaxTitleRows && !best.missing.empty() && reader.Next(row); ++i) {
      Header header = ReadAsHeader(reader, row);
      if (header.missing.size() < best.missing.size()) best = std::move(header);
    }
  }
  return best;
}

// In the words of the tool that seems to have written the sheet.
const char* HeaderAdvice(const Header& header) {
  for (int column = 0; column < kRequiredColumns; ++column) {
    const std::string heading = Letters(header.Heading(column));
    if (absl::StartsWith(heading, "termination")) {
      return "export all data from NetBox, with Device and Termination for both A and B";
    }
    if (absl::StartsWith(heading, "side") && heading.size() > sizeof("sidea")) {
      return "NetBox's import needs side_a_device, side_a_name, side_b_device and side_b_name";
    }
  }
  return "the header row needs a_node, a_port, z_node and z_port";
}

bool CheckHeader(const Header& header, CableCollector& cables) {
  if (!header.missing.empty()) {
    cables.Complain(header.row.line,
                    absl::StrCat("no column named ", absl::StrJoin(header.missing, ", "), "; ",
                                 HeaderAdvice(header)));
    return false;
  }
  for (const std::string& name : header.repeated) {
    cables.Complain(header.row.line, absl::StrCat("two columns are ", name, "; rename one"));
  }
  return header.repeated.empty();
}

class RowParser {
 public:
  RowParser(const Header& header, CableCollector& cables)
      : header_(header),
        cables_(cables),
        from_netbox_(Letters(header.Heading(kAPort)) == "terminationa") {}

  void Parse(const CsvRow& row) {
    if (IsNoCable(row) || IsOfAnotherKind(row)) return;
    v1::CableSpec cable;
    NameEnd(row, kANode, kAPort, kARack, *cable.mutable_a());
    NameEnd(row, kZNode, kZPort, kZRack, *cable.mutable_z());
    cable.set_type(Cell(row, kType));
    cable.set_label(Remark(row, kLabel));
    cable.set_length(Length(row));
    cable.mutable_a()->set_rack_unit(Number(row, kAUnit));
    cable.mutable_z()->set_rack_unit(Number(row, kZUnit));
    cable.set_line(row.line);
    if (cables_.Ignores(cable)) return;
    if (const std::string problem = ProblemWithEnds(row); !problem.empty()) {
      return cables_.Refuse(cable, problem);
    }
    cable.mutable_a()->set_ip(Address(row, kAIp));
    cable.mutable_z()->set_ip(Address(row, kZIp));
    if (Letters(Cell(row, kAKind)) == "host") cables_.StateHost(cable.a().node());
    if (Letters(Cell(row, kZKind)) == "host") cables_.StateHost(cable.z().node());
    cables_.Add(std::move(cable));
  }

 private:
  std::string Cell(const CsvRow& row, int column) const {
    return Printable(row.Cell(header_.position[column]));
  }

  // A cell that only helps to find the cable, and so is no reason to refuse it.
  std::string Remark(const CsvRow& row, int column) const {
    const std::string text = Cell(row, column);
    return IsFormulaError(text) || text == "-" || absl::EqualsIgnoreCase(text, "n/a") ? "" : text;
  }

  std::string Number(const CsvRow& row, int column) const {
    return std::string(absl::StripSuffix(Remark(row, column), ".0"));
  }

  std::string Length(const CsvRow& row) const {
    const std::string length = Number(row, kLength);
    const std::string unit =
        Letters(header_.Heading(kLength)) == "lengthm" ? "m" : Remark(row, kLengthUnit);
    return length.empty() || unit.empty() || !absl::ascii_isdigit(length.back())
               ? length
               : absl::StrCat(length, " ", unit);
  }

  // NetBox exports "gpu1 (asset tag)" and "swp1 (label)".
  std::string Name(const CsvRow& row, int column) const {
    std::string name = Cell(row, column);
    if (from_netbox_ && absl::EndsWith(name, ")")) name = name.substr(0, name.find(" ("));
    absl::StripTrailingAsciiWhitespace(&name);
    return name;
  }

  // Comments, and the header again where two files were joined.
  bool IsNoCable(const CsvRow& row) const {
    if (Letters(Cell(row, kANode)) == Letters(header_.Heading(kANode)) &&
        Letters(Cell(row, kAPort)) == Letters(header_.Heading(kAPort))) {
      return true;
    }
    // A first column that railcheck does not read may number its rows "#1".
    const auto stored = header_.position.begin() + kUniqueColumns;
    const bool reads_first = std::find(header_.position.begin(), stored, 0) != stored;
    return absl::StartsWith(row.Cell(0), "#") && !IsFormulaError(row.Cell(0)) &&
           (reads_first || row.cells.size() == 1);
  }

  bool HasKind(const CsvRow& row, absl::string_view word) const {
    return absl::StrContains(Letters(Cell(row, kAKind)), word) ||
           absl::StrContains(Letters(Cell(row, kZKind)), word);
  }

  // NetBox also lists power and console cables, and NVIDIA's sheet NVLink.
  bool IsOfAnotherKind(const CsvRow& row) const {
    return HasKind(row, "powerport") || HasKind(row, "consoleport") ||
           HasKind(row, "consoleserverport") || Letters(Cell(row, kType)) == "power" ||
           Letters(Cell(row, kProtocol)) == "nvlink";
  }

  std::string ProblemWithEnds(const CsvRow& row) const {
    std::vector<std::string> empty;
    for (int column = 0; column < kRequiredColumns; ++column) {
      const std::string name = Name(row, column);
      const std::string heading = Printable(header_.Heading(column));
      if (name.empty()) empty.push_back(heading);
      if (row.Cell(header_.position[column]) != Cell(row, column)) {
        return absl::StrCat(heading, ": ", Quoted(name),
                            " has a line break, a tab or a control code; keep only the name");
      }
      if (IsFormulaError(name)) {
        return absl::StrCat(heading, ": ", Quoted(name), " is a formula's error; correct the cell");
      }
      if (IsDate(name)) {
        return absl::StrCat(heading, ": a spreadsheet has made the date ", Quoted(name),
                            " of this name; format the column as text, and type it again");
      }
      if (from_netbox_ &&
          (absl::StrContains(name, ',') || absl::StrContains(Cell(row, column), "),"))) {
        return absl::StrCat(heading, ": ", Quoted(Cell(row, column)),
                            " names several ends; give each leg of a breakout cable its own row");
      }
    }
    if (!empty.empty()) {
      return absl::StrCat("nothing in ", absl::StrJoin(empty, ", "),
                          "; name both ends of the cable, or remove the row");
    }
    if (HasKind(row, "frontport") || HasKind(row, "rearport")) {
      return "the cable ends at a patch panel; write the link from interface to interface";
    }
    return "";
  }

  void NameEnd(const CsvRow& row, Column node, Column port, Column rack,
               v1::CableSpec::End& end) const {
    end.set_node(Name(row, node));
    end.set_port(Name(row, port));
    end.set_rack(Cell(row, rack));
  }

  std::string Address(const CsvRow& row, Column column) {
    const std::string written = Cell(row, column);
    if (written.empty() || written == "-" || absl::EqualsIgnoreCase(written, "n/a")) return "";
    const absl::StatusOr<std::string> address = CanonicalIpAddress(written);
    if (address.ok()) return *address;
    cables_.Complain(row.line,
                     absl::StrCat(header_.Heading(column), ": ", address.status().message()));
    return "";
  }

  const Header& header_;
  CableCollector& cables_;
  const bool from_netbox_;  // Its export, not its import.
};

}  // namespace

bool HasCablingHeader(absl::string_view text) { return FindLikeliestHeader(text).missing.empty(); }

CablingRows ParseCablingSheet(absl::string_view text, CableCollector cables) {
  Header header = FindLikeliestHeader(text);
  if (!CheckHeader(header, cables)) return {};
  RowParser parser(header, cables);
  CsvRow row;
  while (!cables.stopped() && header.reader.Next(row)) parser.Parse(row);
  if (!header.reader.error().empty()) cables.Stop(row.line, header.reader.error());
  CablingRows rows =
      std::move(cables).Finish(header.row.line, "no cable follows the header; add a row for each");
  RestoreWholePortNumbers(rows.cables);
  return rows;
}

}  // namespace railcheck
