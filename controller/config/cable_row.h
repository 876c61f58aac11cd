#ifndef RAILCHECK_CONTROLLER_CONFIG_CABLE_ROW_H_
#define RAILCHECK_CONTROLLER_CONFIG_CABLE_ROW_H_

#include "controller/config/cabling_rows.h"
#include "controller/config/sheet_header.h"
#include "controller/config/sheet_row.h"

namespace railcheck {

// Hands on the cable that a row under `header` describes, or each leg of its breakout cable.
void ParseCableRow(const SheetHeader& header, const SheetRow& row, CableCollector& cables);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_CABLE_ROW_H_
