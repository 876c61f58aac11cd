#include "controller/config/sheet_header.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/text.h"

namespace railcheck {
namespace {

using Column = SheetHeader::Column;

// Each column's key, and then the headings that stand for it in any sheet, by precedence. They are
// those of NVIDIA's sheets, and of NetBox's import and export.
constexpr const char* kOwnHeadings[Column::kColumnCount] = {
    "a_node A-NodeName side_a_device DeviceA SideA",
    "a_port side_a_name TerminationA",
    "z_node Z-NodeName side_b_device DeviceB SideB b_node",
    "z_port side_b_name TerminationB b_port",
    "a_ip",
    "z_ip b_ip",
    "a_rack RackA",
    "z_rack RackB b_rack",
    "type cable_type",
    "label cable_label cable_id a_label SourceLabel",
    "length cable_length Length(m)",
    "length_unit",
    "a_rack_unit a_unit A-RU A-U",
    "z_rack_unit z_unit Z-RU Z-U b_rack_unit b_unit",
    "status",
    "A-Type side_a_type",
    "Z-Type side_b_type",
    "Protocol",
};

// Other headings are a word for the end, before or after one for the field: "Source Device".
constexpr char kNodeWords[] =
    "node nodename device devicename hostname host switch switchname system equipment name -";
constexpr char kPortWords[] =
    "port portname interface interfacename intf hcaport hca nicport nic portnumber portno portid";
constexpr char kAddressWords[] = "ip ipaddress interfaceip portip";

struct EndWords {
  Column node, port, ip, rack, unit, kind;
  const char* sides;  // By precedence. A dash is no word: "Device", beside "Remote Device".
};
constexpr EndWords kEnds[] = {
    {Column::kANode, Column::kAPort, Column::kAIp, Column::kARack, Column::kAUnit, Column::kAKind,
     "a sidea aside aend enda source src from start local near nearend endpoint1 server host leaf "
     "-"},
    {Column::kZNode, Column::kZPort, Column::kZIp, Column::kZRack, Column::kZUnit, Column::kZKind,
     "z b sidez sideb zside bside zend bend endz endb destination dest dst target to end remote "
     "peer neighbor neighbour far farend endpoint2 switch leaf spine"}};
constexpr char kRoleWords[] = "server host leaf switch spine";

// How the headings of a row say which end they are of.
enum class Sides : uint8_t { kByWord, kByRowAbove, kByRepeating };

std::vector<absl::string_view> WordsOf(const char* words) {
  std::vector<absl::string_view> list = absl::StrSplit(words, ' ');
  std::ranges::replace(list, absl::string_view("-"), absl::string_view(""));
  return list;
}

std::string KeyOf(int column) { return std::string{WordsOf(kOwnHeadings[column]).front()}; }

// By column, the word for its end that the heading itself lacks.
std::vector<std::string> SideWords(const SheetRow& above, const SheetRow& row, Sides sides) {
  std::vector<std::string> words(row.cells.size());
  absl::flat_hash_set<std::string> seen;
  std::string word = sides == Sides::kByRepeating ? "a" : "";
  for (int i = 0; i < std::ssize(words); ++i) {
    if (sides == Sides::kByRowAbove && !above.Cell(i).empty()) word = Letters(above.Cell(i));
    if (sides == Sides::kByRepeating && !row.cells[i].empty() &&
        !seen.insert(Letters(row.cells[i])).second)
      word = "z";
    words[i] = word.substr(0, sizeof("destination"));
  }
  return words;
}

class HeaderMatcher {
 public:
  HeaderMatcher(const SheetRow& above, const SheetRow& row, Sides sides) {
    header_.row = row;
    header_.position.fill(-1);
    const std::vector<std::string> words = SideWords(above, row, sides);
    for (int i = 0; i < std::ssize(row.cells); ++i) {
      const std::string heading = Letters(row.cells[i]);
      if (heading.empty()) continue;
      places_[heading].push_back(i);
      if (!words[i].empty()) places_[words[i] + heading].push_back(i);
    }
  }

  SheetHeader Match(const CablingOptions& options) && {
    for (int column = 0; column < Column::kColumnCount; ++column) {
      const auto given = options.columns.find(KeyOf(column));
      if (given == options.columns.end()) continue;
      Take(column, Letters(given->second));
      // Another sheet of the workbook may be the one that has the given heading.
      unwanted_[column] = given->second.empty();
    }
    for (int column = 0; column < Column::kColumnCount; ++column) {
      for (const absl::string_view heading : WordsOf(kOwnHeadings[column]))
        Take(column, Letters(heading));
    }
    const bool is_whole = Missing() == 0;
    for (const EndWords& end : kEnds) MatchEnd(end);
    if (!is_whole) CheckForThirdEnd();
    header_.missing = Missing();
    // Equal headings were taken by their order, and so each belongs to the node in its own half.
    auto& at = header_.position;
    if (header_.missing == 0 &&
        Letters(header_.Heading(Column::kAPort)) == Letters(header_.Heading(Column::kZPort)) &&
        (at[Column::kANode] < at[Column::kZNode]) != (at[Column::kAPort] < at[Column::kZPort]))
      std::swap(at[Column::kANode], at[Column::kZNode]);
    return std::move(header_);
  }

 private:
  int Missing() const {
    return std::count(header_.position.begin(),
                      header_.position.begin() + SheetHeader::kRequiredColumns, -1);
  }

  bool IsFree(const std::string& heading) const {
    const auto found = places_.find(heading);
    return found != places_.end() &&
           std::ranges::count(header_.position, found->second.front()) == 0;
  }

  void Take(int column, const std::string& heading) {
    if (header_.position[column] >= 0 || unwanted_[column] || !IsFree(heading)) return;
    const std::vector<int>& places = places_.at(heading);
    header_.position[column] = places.front();
    if (column < SheetHeader::kUniqueColumns && places.size() > 1) {
      header_.problems.push_back(
          absl::StrCat("two columns are ", header_.Heading(column), "; rename one"));
    }
  }

  // Empty if there is none.
  std::string FreeHeading(absl::string_view side, const char* fields) const {
    for (const absl::string_view field : WordsOf(fields)) {
      for (const std::string& heading : {absl::StrCat(side, field), absl::StrCat(field, side)}) {
        if (IsFree(heading)) return heading;
      }
    }
    return "";
  }

  // All of an end's columns have one word, so that a switch's "Host IP" is no link's address.
  void MatchEnd(const EndWords& end) {
    if (header_.position[end.node] >= 0 && header_.position[end.port] >= 0) return;
    for (const absl::string_view side : WordsOf(end.sides)) {
      const std::string node = FreeHeading(side, kNodeWords);
      std::string port = FreeHeading(side, kPortWords);
      // In "Host, NIC, Switch, Port", the port is the switch's.
      if (side.empty() && !FreeHeading("", "nic hca").empty()) port = FreeHeading("", "nic hca");
      if (port.empty() && end.node == Column::kZNode && header_.position[Column::kAPort] >= 0 &&
          std::ranges::count(WordsOf(kRoleWords), side) > 0)
        port = FreeHeading("", "port interface");
      if ((node.empty() && header_.position[end.node] < 0) ||
          (port.empty() && header_.position[end.port] < 0) ||
          (side.empty() && places_.contains(port) && places_.at(port).size() > 1))
        continue;
      Take(end.node, node);
      Take(end.port, port);
      Take(end.ip, FreeHeading(side, kAddressWords));
      Take(end.rack, FreeHeading(side, "rack cabinet"));
      Take(end.unit, FreeHeading(side, "rackunit ru u"));
      Take(end.kind, FreeHeading(side, "type"));
      return;
    }
  }

  void CheckForThirdEnd() {
    for (const absl::string_view role : WordsOf(kRoleWords)) {
      if (FreeHeading(role, kNodeWords).empty() || FreeHeading(role, kPortWords).empty()) continue;
      header_.problems.push_back(absl::StrCat("a row has a third end, the ", role,
                                              "'s; give each cable a row of its own"));
    }
  }

  SheetHeader header_;
  absl::flat_hash_map<std::string, std::vector<int>> places_;  // By the headings' letters.
  std::array<bool, Column::kColumnCount> unwanted_{};
};

// In the words of NetBox, if it seems to have written the sheet.
const char* NetBoxAdvice(const SheetHeader& header) {
  for (int column = 0; column < SheetHeader::kRequiredColumns; ++column) {
    const std::string heading = Letters(header.Heading(column));
    if (absl::StartsWith(heading, "termination"))
      return "export all data from NetBox, with Device and Termination for both A and B";
    if (absl::StartsWith(heading, "side") && heading.size() > sizeof("sidea"))
      return "NetBox's import needs side_a_device, side_a_name, side_b_device and side_b_name";
  }
  return nullptr;
}

}  // namespace

bool SheetHeader::IsLikelierThan(const SheetHeader& other) const {
  const auto rank = [](const SheetHeader& header) {
    const auto filled = header.row.cells.size() - std::ranges::count(header.row.cells, "");
    return std::pair(header.missing, filled < kRequiredColumns);
  };
  return rank(*this) < rank(other);
}

SheetHeader FindSheetHeader(absl::Span<const SheetRow> rows, const CablingOptions& options) {
  const SheetRow none;
  SheetHeader best;
  best.position.fill(-1);
  for (size_t i = 0; i < rows.size() && i <= kMaxTitleRows; ++i) {
    if (rows[i].cells.size() < 2) continue;
    for (const Sides sides : {Sides::kByWord, Sides::kByRowAbove, Sides::kByRepeating}) {
      SheetHeader header = HeaderMatcher(i > 0 ? rows[i - 1] : none, rows[i], sides).Match(options);
      header.index = i;
      if (header.missing == 0) return header;
      if (sides == Sides::kByWord && header.IsLikelierThan(best)) best = std::move(header);
    }
  }
  return best;
}

std::string MissingColumns(const SheetHeader& header) {
  constexpr size_t kMostListed = 12;
  std::vector<std::string> keys;
  for (int column = 0; column < SheetHeader::kRequiredColumns; ++column) {
    if (header.position[column] < 0) keys.push_back(KeyOf(column));
  }
  const std::string problem = absl::StrCat("no column named ", absl::StrJoin(keys, ", "), "; ");
  if (const char* advice = NetBoxAdvice(header)) return problem + advice;
  std::vector<std::string> others;
  for (int i = 0; i < std::ssize(header.row.cells) && others.size() < kMostListed; ++i) {
    if (!header.row.cells[i].empty() && std::ranges::count(header.position, i) == 0)
      others.push_back(Quoted(header.row.cells[i]));
  }
  if (others.empty()) return problem + "the header row needs a_node, a_port, z_node and z_port";
  return absl::StrCat(problem, "add `cabling_columns: {", absl::StrJoin(keys, ": HEADING, "),
                      ": HEADING}` to the fabric file, choosing from ",
                      absl::StrJoin(others, ", "));
}

std::vector<std::string> CablingColumnKeys() {
  std::vector<std::string> keys;
  for (int column = 0; column <= Column::kStatus; ++column) keys.push_back(KeyOf(column));
  return keys;
}

std::string Letters(absl::string_view heading) {
  std::string letters = absl::StrReplaceAll(
      FoldCase(heading),
      {{"\u2010", ""}, {"\u2012", ""}, {"\u2013", ""}, {"\u2014", ""}, {"\u2212", ""}});
  std::erase_if(letters, [](char c) { return absl::ascii_isascii(c) && !absl::ascii_isalnum(c); });
  return letters;
}

}  // namespace railcheck
