#ifndef RAILCHECK_CONTROLLER_CONFIG_CABLE_LINE_H_
#define RAILCHECK_CONTROLLER_CONFIG_CABLE_LINE_H_

#include <string>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

// Where the cabling file has a cable.
struct CableLine {
  int number = 1;
  std::string sheet;  // Of a workbook.

  // "line 5", or "row 5 of sheet 'Hall 2'".
  std::string Text() const {
    return sheet.empty() ? absl::StrCat("line ", number)
                         : absl::StrCat("row ", number, " of sheet ", Quoted(sheet));
  }

  // What a problem names as its file: "cabling.xlsx[Hall 2]".
  std::string File(const std::string& path) const {
    return sheet.empty() ? path : absl::StrCat(path, "[", sheet, "]");
  }
};

inline CableLine LineOf(const v1::CableSpec& cable) {
  return {static_cast<int>(cable.line()), cable.sheet()};
}

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_CABLE_LINE_H_
