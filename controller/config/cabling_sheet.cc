#include "controller/config/cabling_sheet.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "controller/config/cable_row.h"
#include "controller/config/csv.h"
#include "controller/config/sheet_header.h"
#include "controller/config/spreadsheet_damage.h"

namespace railcheck {
namespace {

// The header also settles the delimiter: only the right one splits it into known names.
std::pair<SheetHeader, char> FindCsvHeader(absl::string_view text, const CablingOptions& options) {
  std::pair best(FindSheetHeader({}, options), ',');
  for (const char delimiter : {',', ';', '\t', '|'}) {
    CsvReader reader(text, delimiter);
    std::vector<SheetRow> rows;
    for (SheetRow row; rows.size() <= kMaxTitleRows && reader.Next(row);) rows.push_back(row);
    SheetHeader header = FindSheetHeader(rows, options);
    if (header.IsLikelierThan(best.first)) best = {std::move(header), delimiter};
    if (best.first.missing == 0) break;
  }
  return best;
}

// A misspelt one would leave its column unread, or let another be read in its place.
void CheckGivenHeadings(const std::vector<std::string>& headings, int line,
                        CableCollector& cables) {
  for (const auto& [key, given] : cables.options().columns) {
    const std::string letters = Letters(given);
    const auto is_given = [&](const std::string& one) { return Letters(one) == letters; };
    if (given.empty() || std::ranges::any_of(headings, is_given)) continue;
    const std::string nearest = DidYouMean(given, headings);
    cables.Stop(line, absl::StrCat("no column is headed ", Quoted(given),
                                   ", which `cabling_columns` gives for ", key,
                                   nearest.empty() ? "; write it as the sheet does" : nearest));
  }
}

void BeginCables(const SheetHeader& header, CableCollector& cables) {
  if (header.missing > 0) return cables.Stop(header.row.line, MissingColumns(header));
  for (const std::string& problem : header.problems) cables.Stop(header.row.line, problem);
  for (const int column : {SheetHeader::kAPort, SheetHeader::kZPort}) {
    if (absl::StrContains(Letters(header.Heading(column)), "hca")) cables.StateHcaNumbers();
  }
}

// Another table may follow, under a header of its own.
void ReadRow(const SheetRow& row, SheetHeader& header, CableCollector& cables) {
  const auto is_word = [](const std::string& cell) {
    return !cell.empty() && std::ranges::none_of(cell, absl::ascii_isdigit);
  };
  const auto has_number = [&](int column) {
    return std::ranges::any_of(row.Cell(header.position[column]), absl::ascii_isdigit);
  };
  if (!has_number(SheetHeader::kAPort) && !has_number(SheetHeader::kZPort) &&
      std::ranges::count_if(row.cells, is_word) >= SheetHeader::kRequiredColumns) {
    if (SheetHeader next = FindSheetHeader({row}, cables.options()); next.missing == 0) {
      header = std::move(next);
      return BeginCables(header, cables);
    }
  }
  ParseCableRow(header, row, cables);
}

// A cover sheet names none of the nodes.
bool NamesOneOf(const Worksheet& sheet, const absl::flat_hash_set<std::string>& nodes) {
  return std::ranges::any_of(sheet.rows, [&](const SheetRow& row) {
    return std::ranges::any_of(row.cells, [&](absl::string_view cell) {
      return nodes.contains(FoldCase(cell)) ||
             nodes.contains(FoldCase(cell.substr(0, cell.find_first_of(":/ "))));
    });
  });
}

void NoteUnreadSheets(const std::vector<const Worksheet*>& unread, CablingRows& rows) {
  absl::flat_hash_set<std::string> nodes;
  for (const v1::CableSpec& cable : rows.cables)
    nodes.insert({FoldCase(cable.a().node()), FoldCase(cable.z().node())});
  for (const Worksheet* sheet : unread) {
    if (!NamesOneOf(*sheet, nodes)) continue;
    rows.may_have_more = true;
    rows.notes.push_back(
        absl::StrCat("sheet ", Quoted(sheet->name),
                     " of the cabling file was not read; if it lists cables, name its "
                     "headings under `cabling_columns`"));
  }
}

CablingRows FinishCables(int header_line, CableCollector cables) {
  CablingRows rows =
      std::move(cables).Finish(header_line, "no cable follows the header; add a row for each");
  RestoreWholePortNumbers(rows.cables);
  const auto guessed = std::ranges::find_if(rows.cables, &v1::CableSpec::leg_guessed);
  if (guessed != rows.cables.end()) {
    rows.notes.push_back(absl::StrCat(
        "NetBox does not say which leg of a breakout cable goes where, as on ",
        LineOf(*guessed).Text(),
        " of the cabling file, so their ends are paired in the order written, which is a guess; "
        "to be sure of a leg's switch port, give each leg its own row"));
  }
  return rows;
}

}  // namespace

bool HasCablingHeader(absl::string_view text, const CablingOptions& options) {
  return FindCsvHeader(text, options).first.missing == 0;
}

CablingRows ParseCablingSheet(absl::string_view text, CableCollector cables) {
  const auto [header, delimiter] = FindCsvHeader(text, cables.options());
  CheckGivenHeadings(header.row.cells, header.row.line, cables);
  BeginCables(header, cables);
  CsvReader reader(text, delimiter);
  SheetHeader current = header;
  SheetRow row;
  for (size_t i = 0; !cables.stopped() && reader.Next(row); ++i) {
    if (i > header.index) ReadRow(row, current, cables);
  }
  if (!reader.error().empty()) cables.Stop(row.line, reader.error());
  return FinishCables(header.row.line, std::move(cables));
}

CablingRows ParseCablingSheets(const std::vector<Worksheet>& sheets, CableCollector cables) {
  std::vector<SheetHeader> headers;
  std::vector<std::string> headings;
  size_t likeliest = 0;
  for (const Worksheet& sheet : sheets) {
    const SheetHeader& header = headers.emplace_back(FindSheetHeader(sheet.rows, cables.options()));
    headings.insert(headings.end(), header.row.cells.begin(), header.row.cells.end());
    if (header.IsLikelierThan(headers[likeliest])) likeliest = headers.size() - 1;
  }
  cables.BeginSheet(sheets[likeliest].name);
  CheckGivenHeadings(headings, headers[likeliest].row.line, cables);
  std::vector<const Worksheet*> unread;
  for (size_t i = 0; i < sheets.size(); ++i) {
    SheetHeader header = headers[i];
    const std::vector<SheetRow>& rows = sheets[i].rows;
    cables.BeginSheet(sheets[i].name);
    // One that lacks a single column is a sheet of cables all the same.
    if (header.missing <= 1 || i == likeliest) {
      BeginCables(header, cables);
      for (size_t row = header.index + 1; row < rows.size() && !cables.stopped(); ++row)
        ReadRow(rows[row], header, cables);
    } else {
      unread.push_back(&sheets[i]);
    }
  }
  cables.BeginSheet(sheets[likeliest].name);
  CablingRows rows = FinishCables(headers[likeliest].row.line, std::move(cables));
  NoteUnreadSheets(unread, rows);
  return rows;
}

}  // namespace railcheck
