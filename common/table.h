#ifndef RAILCHECK_COMMON_TABLE_H_
#define RAILCHECK_COMMON_TABLE_H_

#include <string>
#include <vector>

namespace railcheck {

using TableRow = std::vector<std::string>;

// Lines with their columns aligned on the left, two spaces apart.
std::string FormatTable(const std::vector<TableRow>& rows);

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_TABLE_H_
