#ifndef RAILCHECK_CONTROLLER_CONFIG_CABLING_SHEET_H_
#define RAILCHECK_CONTROLLER_CONFIG_CABLING_SHEET_H_

#include "absl/strings/string_view.h"
#include "controller/config/cabling_rows.h"

namespace railcheck {

// Whether one of the first rows names the columns that a cable needs.
bool HasCablingHeader(absl::string_view text);

// Reads CSV or TSV with railcheck's, NVIDIA's or NetBox's headings.
CablingRows ParseCablingSheet(absl::string_view text, CableCollector cables);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_CABLING_SHEET_H_
