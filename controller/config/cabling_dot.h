#ifndef RAILCHECK_CONTROLLER_CONFIG_CABLING_DOT_H_
#define RAILCHECK_CONTROLLER_CONFIG_CABLING_DOT_H_

#include "absl/strings/string_view.h"
#include "controller/config/cabling_rows.h"

namespace railcheck {

// Reads a Cumulus PTM topology.dot, in which a cable is "node":"port" -- "node":"port". A syntax
// error ends the reading.
CablingRows ParseCablingDot(absl::string_view text, CableCollector cables);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_CABLING_DOT_H_
