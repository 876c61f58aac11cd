#ifndef RAILCHECK_CONTROLLER_CONFIG_SPREADSHEET_DAMAGE_H_
#define RAILCHECK_CONTROLLER_CONFIG_SPREADSHEET_DAMAGE_H_

#include <vector>

#include "absl/strings/string_view.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

// "#REF!", "#N/A" and their like.
bool IsFormulaError(absl::string_view cell);

// What a spreadsheet makes of the ports 1/2 and 1/2/3: "2-Jan", "1/2/2003", "2003-01-02".
bool IsDate(absl::string_view cell);

// A column of numbers may be saved as 12.0. Makes such ports 12 again, unless a port such as 12.1
// shows that the points belong to the names.
void RestoreWholePortNumbers(std::vector<v1::CableSpec>& cables);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_SPREADSHEET_DAMAGE_H_
