#ifndef RAILCHECK_CONTROLLER_CONFIG_CABLING_SHEET_H_
#define RAILCHECK_CONTROLLER_CONFIG_CABLING_SHEET_H_

#include <vector>

#include "absl/strings/string_view.h"
#include "controller/config/cabling_rows.h"
#include "controller/config/workbook.h"

namespace railcheck {

// Whether one of the first rows names the columns that a cable needs.
bool HasCablingHeader(absl::string_view text, const CablingOptions& options);

// Reads CSV or TSV.
CablingRows ParseCablingSheet(absl::string_view text, CableCollector cables);

// Reads each sheet that has a header of cables.
CablingRows ParseCablingSheets(const std::vector<Worksheet>& sheets, CableCollector cables);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_CABLING_SHEET_H_
