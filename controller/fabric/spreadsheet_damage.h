#ifndef RAILCHECK_CONTROLLER_FABRIC_SPREADSHEET_DAMAGE_H_
#define RAILCHECK_CONTROLLER_FABRIC_SPREADSHEET_DAMAGE_H_

#include "absl/strings/string_view.h"

namespace railcheck {

// "#REF!", "#N/A" and their like.
bool IsFormulaError(absl::string_view cell);

// What a spreadsheet makes of the ports 1/2 and 1/2/3: "2-Jan", "1/2/2003", "2003-01-02".
bool IsDate(absl::string_view cell);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_FABRIC_SPREADSHEET_DAMAGE_H_
