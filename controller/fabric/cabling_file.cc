#include "controller/fabric/cabling_file.h"

#include <algorithm>
#include <array>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text.h"
#include "controller/fabric/csv.h"
#include "controller/fabric/ip_address.h"

namespace railcheck {
namespace {

enum Column { kANode, kAPort, kZNode, kZPort, kAIp, kZIp, kARack, kZRack, kType, kColumnCount };
constexpr int kRequiredColumns = kZPort + 1;
constexpr const char* kColumnNames[kColumnCount] = {"a_node", "a_port", "z_node", "z_port", "a_ip",
                                                    "z_ip",   "a_rack", "z_rack", "type"};

constexpr int kMaxTitleRows = 100;
constexpr size_t kMaxCables = 1'000'000;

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
};

Header ReadAsHeader(const CsvReader& reader, const CsvRow& row) {
  Header header{reader, row};
  std::vector<std::string> headings(row.cells.size());
  std::transform(row.cells.begin(), row.cells.end(), headings.begin(), Letters);
  for (int column = 0; column < kColumnCount; ++column) {
    const std::string wanted = Letters(kColumnNames[column]);
    const auto found = std::find(headings.begin(), headings.end(), wanted);
    header.position[column] = found == headings.end() ? -1 : found - headings.begin();
    if (found == headings.end() && column < kRequiredColumns) {
      header.missing.emplace_back(kColumnNames[column]);
    }
    if (std::count(found, headings.end(), wanted) > 1) {
      header.repeated.emplace_back(kColumnNames[column]);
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

class RowParser {
 public:
  RowParser(const std::string& path, const Header& header, Problems& problems)
      : path_(path), header_(header), problems_(problems) {}

  // Comments, and the header again where two files were joined.
  bool IsNoCable(const CsvRow& row) const {
    if (Letters(Cell(row, kANode)) == "anode" && Letters(Cell(row, kAPort)) == "aport") return true;
    // A first column that railcheck does not read may number its rows "#1".
    const bool reads_first = std::count(header_.position.begin(), header_.position.end(), 0) > 0;
    return absl::StartsWith(row.Cell(0), "#") && (reads_first || row.cells.size() == 1);
  }

  std::optional<v1::CableSpec> Parse(const CsvRow& row) const {
    std::vector<absl::string_view> empty;
    for (int column = 0; column < kRequiredColumns; ++column) {
      if (row.Cell(header_.position[column]).empty()) empty.emplace_back(kColumnNames[column]);
    }
    if (!empty.empty()) {
      problems_.Add(path_, row.line,
                    absl::StrCat("nothing in ", absl::StrJoin(empty, ", "),
                                 "; name both ends of the cable, or remove the row"));
      return std::nullopt;
    }
    v1::CableSpec cable;
    *cable.mutable_a() = End(row, kANode, kAPort, kAIp, kARack);
    *cable.mutable_z() = End(row, kZNode, kZPort, kZIp, kZRack);
    cable.set_type(Cell(row, kType));
    cable.set_line(row.line);
    return cable;
  }

 private:
  std::string Cell(const CsvRow& row, Column column) const {
    return Printable(row.Cell(header_.position[column]));
  }

  v1::CableSpec::End End(const CsvRow& row, Column node, Column port, Column ip,
                         Column rack) const {
    v1::CableSpec::End end;
    end.set_node(Cell(row, node));
    end.set_port(Cell(row, port));
    end.set_rack(Cell(row, rack));
    const std::string written = Cell(row, ip);
    if (written.empty() || written == "-" || absl::EqualsIgnoreCase(written, "n/a")) return end;
    if (const absl::StatusOr<std::string> address = CanonicalIpAddress(written); address.ok()) {
      end.set_ip(*address);
    } else {
      problems_.Add(path_, row.line,
                    absl::StrCat(kColumnNames[ip], ": ", address.status().message()));
    }
    return end;
  }

  const std::string& path_;
  const Header& header_;
  Problems& problems_;
};

bool CheckHeader(const std::string& path, const Header& header, Problems& problems) {
  if (!header.missing.empty()) {
    problems.Add(path, header.row.line,
                 absl::StrCat("no column named ", absl::StrJoin(header.missing, ", "),
                              "; the header row needs a_node, a_port, z_node and z_port"));
    return false;
  }
  for (const std::string& name : header.repeated) {
    problems.Add(path, header.row.line, absl::StrCat("two columns are ", name, "; rename one"));
  }
  return header.repeated.empty();
}

}  // namespace

CablingRows ParseCablingFile(const std::string& path, absl::string_view text, Problems& problems) {
  Header header = FindLikeliestHeader(text);
  if (!CheckHeader(path, header, problems)) return {};
  const RowParser parser(path, header, problems);
  CablingRows rows{.whole = true};
  CsvRow row;
  while (header.reader.Next(row)) {
    if (parser.IsNoCable(row)) continue;
    if (rows.cables.size() == kMaxCables) {
      problems.Add(path, row.line, "over a million cables; list one fabric's only");
    }
    if (rows.cables.size() == kMaxCables || problems.full()) return {};
    if (std::optional<v1::CableSpec> cable = parser.Parse(row)) {
      rows.cables.push_back(*std::move(cable));
    } else {
      rows.whole = false;
    }
  }
  if (!header.reader.error().empty()) {
    problems.Add(path, row.line, header.reader.error());
    rows.whole = false;
  } else if (rows.whole && rows.cables.empty()) {
    problems.Add(path, header.row.line, "no cable follows the header; add a row for each");
    rows.whole = false;
  }
  return rows;
}

}  // namespace railcheck
