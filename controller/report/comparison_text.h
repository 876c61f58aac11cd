#ifndef RAILCHECK_CONTROLLER_REPORT_COMPARISON_TEXT_H_
#define RAILCHECK_CONTROLLER_REPORT_COMPARISON_TEXT_H_

#include <string>

#include "common/table.h"
#include "railcheck/v1/details.pb.h"

namespace railcheck {

// For a terminal.
std::string DiffText(const v1::RunDiff& diff);
std::string HistoryText(const v1::PartHistory& history);
std::string ChangeText(const v1::HardwareChange& change);  // "firmware: 28.39 -> 28.43"

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_COMPARISON_TEXT_H_
