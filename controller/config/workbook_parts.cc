#include "controller/config/workbook_parts.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/text_file.h"
#include "common/units.h"

namespace railcheck {
namespace {

// For a workbook's XML, and again for its cells once repeats and merges are written out.
constexpr size_t kMaxUnpacked = 128 << 20;
constexpr int64_t kMaxSheetRows = 1 << 24;
constexpr char kDamaged[] =
    "this is a damaged workbook, or an archive of something else; save it again as .xlsx, or as "
    "CSV";

absl::string_view LocalName(absl::string_view name) { return name.substr(name.find(':') + 1); }

}  // namespace

WorkbookParts::WorkbookParts(absl::string_view bytes)
    : xml_left_(kMaxUnpacked), cells_left_(kMaxUnpacked) {
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  archive_.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
  if (archive_) return;
  zip_source_free(source);
  Fail(kDamaged);
}

void WorkbookParts::Fail(absl::string_view problem) {
  status_.Update(absl::InvalidArgumentError(problem));
}

bool WorkbookParts::Spend(size_t bytes, size_t& left) {
  if (bytes > left) {
    Fail(absl::StrCat("the workbook unpacks to more than ", FormatSize(kMaxUnpacked),
                      "; keep only the sheets of cables, or save them as CSV"));
  }
  left -= std::min(bytes, left);
  return status_.ok();
}

bool WorkbookParts::Has(const std::string& part) const {
  return status_.ok() && zip_name_locate(archive_.get(), part.c_str(), ZIP_FL_NOCASE) >= 0;
}

pugi::xml_document WorkbookParts::Load(const std::string& part) {
  pugi::xml_document document;
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      Has(part) ? zip_fopen(archive_.get(), part.c_str(), ZIP_FL_NOCASE) : nullptr, zip_fclose);
  // The size that an archive states need not be true.
  std::string xml;
  char chunk[16 * 1024];
  zip_int64_t count = -1;
  while (file && (count = zip_fread(file.get(), chunk, sizeof(chunk))) > 0 &&
         Spend(count, xml_left_))
    xml.append(chunk, count);
  if (count != 0 || !document.load_buffer(xml.data(), xml.size(),
                                          pugi::parse_default | pugi::parse_ws_pcdata_single)) {
    Fail(kDamaged);
    document.reset();
  }
  return document;
}

void WorkbookParts::SetCell(int64_t row, int64_t column, absl::string_view text) {
  if (!Spend(text.size(), cells_left_)) return;
  std::string cell = WithPlainSpaces(text);
  absl::StripAsciiWhitespace(&cell);
  if (cell.empty()) return;
  if (row < 1 || row > kMaxSheetRows || column < 0 || column >= int64_t{kMaxSheetColumns})
    return Fail(kDamaged);
  std::vector<std::string>& cells = rows_[row];
  const size_t width = std::max<size_t>(cells.size(), column + 1);
  // A row costs about as much as four cells.
  const size_t more = width - cells.size() + (cells.empty() ? 4 : 0);
  if (!Spend(more * sizeof(std::string), cells_left_)) return;
  cells.resize(width);
  cells[column] = std::move(cell);
}

void WorkbookParts::Merge(int64_t row, int64_t column, int64_t rows, int64_t columns) {
  if ((rows > 1 || columns > 1) && Spend(sizeof(Merged), cells_left_))
    merged_.push_back({row, column, rows, columns});
}

void WorkbookParts::EndSheet(absl::string_view name) {
  constexpr int64_t kColumnsOfATitle = 3;
  for (const Merged& merged : std::exchange(merged_, {})) {
    auto row = rows_.find(merged.row);
    if (row == rows_.end() || merged.column < 0 || merged.column >= std::ssize(row->second))
      continue;
    const std::string text = row->second[merged.column];
    if (text.empty()) continue;
    if (merged.columns >= kColumnsOfATitle &&
        std::ranges::count(row->second, "") + 1 == std::ssize(row->second)) {
      rows_.erase(row);
      continue;
    }
    // A row that has nothing of its own stays empty.
    for (++row; row != rows_.end() && row->first < merged.row + merged.rows && status_.ok(); ++row)
      SetCell(row->first, merged.column, text);
  }
  Worksheet& sheet = sheets_.emplace_back();
  sheet.name = name.empty() ? absl::StrCat(sheets_.size()) : Printable(name.substr(0, 200));
  for (auto& [number, cells] : std::exchange(rows_, {}))
    sheet.rows.push_back({static_cast<int>(number), std::move(cells)});
}

bool IsElement(pugi::xml_node node, absl::string_view name) {
  return node.type() == pugi::node_element && LocalName(node.name()) == name;
}

pugi::xml_attribute AttributeOf(pugi::xml_node node, absl::string_view name) {
  return node.find_attribute(
      [&](pugi::xml_attribute one) { return LocalName(one.name()) == name; });
}

pugi::xml_node FirstElement(pugi::xml_node parent, absl::string_view name) {
  return parent.find_node([&](pugi::xml_node node) { return IsElement(node, name); });
}

void ForEachElement(pugi::xml_node parent, absl::string_view name,
                    absl::FunctionRef<void(pugi::xml_node)> visit) {
  // Without recursion, and without entering what was visited.
  for (pugi::xml_node node = parent.first_child(); node;) {
    const bool is_wanted = IsElement(node, name);
    if (is_wanted) visit(node);
    if (!is_wanted && node.first_child()) {
      node = node.first_child();
      continue;
    }
    while (node != parent && !node.next_sibling()) node = node.parent();
    node = node == parent ? pugi::xml_node() : node.next_sibling();
  }
}

}  // namespace railcheck
