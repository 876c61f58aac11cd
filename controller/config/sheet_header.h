#ifndef RAILCHECK_CONTROLLER_CONFIG_SHEET_HEADER_H_
#define RAILCHECK_CONTROLLER_CONFIG_SHEET_HEADER_H_

#include <array>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "controller/config/cabling_rows.h"
#include "controller/config/sheet_row.h"

namespace railcheck {

inline constexpr size_t kMaxTitleRows = 100;

// Which column of a sheet of cables holds what.
struct SheetHeader {
  enum Column : uint8_t {
    kANode,
    kAPort,
    kZNode,
    kZPort,
    kAIp,
    kZIp,
    kARack,
    kZRack,
    kType,
    kLabel,
    kLength,
    kLengthUnit,
    kAUnit,
    kZUnit,
    kStatus,
    kAKind,
    kZKind,
    kProtocol,
    kColumnCount
  };
  static constexpr int kRequiredColumns = kZPort + 1;
  static constexpr int kUniqueColumns = kType + 1;  // Of the others, a sheet may have several.

  SheetRow row = {.line = 1};
  size_t index = 0;                          // Of that row, among those that were searched.
  std::array<int, kColumnCount> position{};  // -1 for a column that the sheet lacks.
  int missing = kRequiredColumns;
  std::vector<std::string> problems;  // Of a header that misses no column.

  absl::string_view Heading(int column) const { return row.Cell(position[column]); }
  bool IsLikelierThan(const SheetHeader& other) const;
};

// The first of `rows` that names both ends of a cable, or else the one that comes nearest.
SheetHeader FindSheetHeader(absl::Span<const SheetRow> rows, const CablingOptions& options);

// Says which columns the header misses, and shows the key that would name them.
std::string MissingColumns(const SheetHeader& header);

// The keys of `cabling_columns`, in the order of the columns.
std::vector<std::string> CablingColumnKeys();

// "A Node", "a-node" and "a_node" all give "anode".
std::string Letters(absl::string_view heading);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_SHEET_HEADER_H_
