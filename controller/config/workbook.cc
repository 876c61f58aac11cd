#include "controller/config/workbook.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/time/civil_time.h"
#include "controller/config/workbook_parts.h"

namespace railcheck {
namespace {

using pugi::xml_node;

// Outside its quotations and brackets, only a date's or a time's format has these letters.
bool IsDateFormat(absl::string_view code) {
  for (size_t at = 0; at < code.size(); ++at) {
    if (absl::StrContains("dmyhDMYH", code[at])) return true;
    if (code[at] == '\\') {
      ++at;
    } else if (code[at] == '"' || code[at] == '[') {
      at = std::min(code.find(code[at] == '[' ? ']' : '"', at + 1), code.size());
    }
  }
  return false;
}

// "B7" gives row 7 and column 1.
std::pair<int64_t, int64_t> CellAt(absl::string_view reference) {
  constexpr int kMostLetters = 4;
  int64_t column = 0;
  for (int i = 0; i < kMostLetters && !reference.empty() && absl::ascii_isupper(reference[0]);
       ++i) {
    column = 26 * column + reference[0] - 'A' + 1;
    reference.remove_prefix(1);
  }
  int row = 0;
  return {absl::SimpleAtoi(reference, &row) ? row : 0, column - 1};
}

// Without the reading aids that Japanese text carries.
std::string RichText(xml_node parent) {
  std::string text;
  ForEachElement(parent, "t", [&](xml_node run) {
    if (!IsElement(run.parent(), "rPh")) text += run.child_value();
  });
  return absl::StrReplaceAll(text, {{"_x000D_", "\r"}});
}

// Office Open XML.
class XlsxReader {
 public:
  explicit XlsxReader(WorkbookParts& parts) : parts_(parts) {}

  void Read() {
    const std::string book = Relations("")["officeDocument"];
    std::map<std::string, std::string> related = Relations(book);
    if (related.contains("sharedStrings")) {
      ForEachElement(parts_.Load(related["sharedStrings"]), "si",
                     [&](xml_node item) { strings_.push_back(RichText(item)); });
    }
    if (related.contains("styles")) ReadStyles(parts_.Load(related["styles"]));
    ForEachElement(parts_.Load(book), "sheet", [&](xml_node sheet) {
      ReadSheet(parts_.Load(related[AttributeOf(sheet, "id").value()]));
      parts_.EndSheet(AttributeOf(sheet, "name").value());
    });
  }

 private:
  // The parts that `part` refers to, both by their ids and by their types.
  std::map<std::string, std::string> Relations(const std::filesystem::path& part) {
    std::map<std::string, std::string> related;
    const std::filesystem::path folder = part.parent_path();
    ForEachElement(
        parts_.Load(folder / "_rels" / (part.filename().string() + ".rels")), "Relationship",
        [&](xml_node relation) {
          const std::filesystem::path type = relation.attribute("Type").value();
          related[relation.attribute("Id").value()] = related[type.filename()] =
              (folder / relation.attribute("Target").value()).lexically_normal().relative_path();
        });
    return related;
  }

  void ReadStyles(xml_node styles) {
    std::set<int> dates = {14, 15, 16, 17, 18, 19, 20, 21, 22, 27, 28,
                           29, 30, 31, 36, 45, 46, 47, 55, 56, 57, 58};  // Built in.
    ForEachElement(FirstElement(styles, "numFmts"), "numFmt", [&](xml_node format) {
      if (IsDateFormat(format.attribute("formatCode").value()))
        dates.insert(format.attribute("numFmtId").as_int());
    });
    ForEachElement(FirstElement(styles, "cellXfs"), "xf", [&](xml_node style) {
      shows_date_.push_back(dates.contains(style.attribute("numFmtId").as_int()));
    });
  }

  std::string TextOf(xml_node cell) const {
    const absl::string_view type = cell.attribute("t").as_string("n");
    if (type == "inlineStr") return RichText(cell);
    std::string value = FirstElement(cell, "v").child_value();
    // A program that writes a formula may leave it to the next spreadsheet to work it out.
    if (type == "n" && value.empty() && FirstElement(cell, "f")) return "#N/A";
    if (size_t index = 0; type == "s")
      return absl::SimpleAtoi(value, &index) && index < strings_.size() ? strings_[index] : "";
    if (type == "d") return value.substr(0, value.find('T'));
    double number = 0;
    if (type != "n" || !absl::SimpleAtod(value, &number)) return value;
    const size_t style = cell.attribute("s").as_uint();
    constexpr double kLastDay = 73'000;
    if (style >= shows_date_.size() || !shows_date_[style] || !(number >= 0 && number < kLastDay))
      return absl::StrFormat("%.15g", number);
    return absl::FormatCivilTime(absl::CivilDay(1899, 12, 30) +
                                 std::max(2, static_cast<int>(number)));
  }

  // A row or a cell that does not give its place follows the one before.
  void ReadSheet(xml_node sheet) {
    int64_t number = 0;
    ForEachElement(FirstElement(sheet, "sheetData"), "row", [&](xml_node row) {
      number = row.attribute("r") ? row.attribute("r").as_int() : number + 1;
      int64_t column = -1;
      ForEachElement(row, "c", [&](xml_node cell) {
        column = cell.attribute("r") ? CellAt(cell.attribute("r").value()).second : column + 1;
        if (parts_.status().ok()) parts_.SetCell(number, column, TextOf(cell));
      });
    });
    ForEachElement(sheet, "mergeCell", [&](xml_node merged) {
      const std::pair<absl::string_view, absl::string_view> corners =
          absl::StrSplit(merged.attribute("ref").value(), ':');
      const auto [row, column] = CellAt(corners.first);
      const auto [last_row, last_column] = CellAt(corners.second);
      parts_.Merge(row, column, last_row - row + 1, last_column - column + 1);
    });
  }

  WorkbookParts& parts_;
  std::vector<std::string> strings_;
  std::vector<bool> shows_date_;  // By style.
};

std::string OdsText(xml_node cell) {
  if (const std::string date = AttributeOf(cell, "date-value").value(); !date.empty())
    return date.substr(0, date.find('T'));
  std::string text;
  for (const xml_node paragraph : cell.children()) {
    if (!IsElement(paragraph, "p")) continue;  // A comment has paragraphs of its own.
    paragraph.find_node([&](xml_node node) {
      text += IsElement(node, "s") ? " " : node.value();
      return false;
    });
    text += '\n';
  }
  return text;
}

// OpenDocument, which writes equal rows and cells once, with a count.
void ReadOdsTable(xml_node table, WorkbookParts& parts) {
  const auto count = [](xml_node node, const char* name) -> int64_t {
    return std::max(1, AttributeOf(node, name).as_int());
  };
  int64_t number = 1;
  ForEachElement(table, "table-row", [&](xml_node row) {
    const int64_t rows = count(row, "number-rows-repeated");
    int64_t column = 0;
    for (const xml_node cell : row.children()) {
      const int64_t columns = count(cell, "number-columns-repeated");
      const std::string text = IsElement(cell, "table-cell") ? OdsText(cell) : "";
      for (int64_t i = 0; !text.empty() && i < rows * columns && parts.status().ok(); ++i)
        parts.SetCell(number + i / columns, column + i % columns, text);
      parts.Merge(number, column, count(cell, "number-rows-spanned"),
                  count(cell, "number-columns-spanned"));
      column += columns;
    }
    number += rows;
  });
  parts.EndSheet(AttributeOf(table, "name").value());
}

}  // namespace

absl::StatusOr<std::vector<Worksheet>> ReadWorkbook(absl::string_view bytes) {
  WorkbookParts parts(bytes);
  if (parts.Has("content.xml")) {
    ForEachElement(parts.Load("content.xml"), "table",
                   [&](xml_node table) { ReadOdsTable(table, parts); });
  } else {
    XlsxReader(parts).Read();
  }
  if (!parts.status().ok()) return parts.status();
  std::vector<Worksheet> sheets = parts.TakeSheets();
  if (!sheets.empty()) return sheets;
  return absl::InvalidArgumentError("this document has no sheet; save the cables as .xlsx or CSV");
}

}  // namespace railcheck
