#ifndef RAILCHECK_CONTROLLER_REPORT_SUMMARY_TEXT_H_
#define RAILCHECK_CONTROLLER_REPORT_SUMMARY_TEXT_H_

#include <string>

#include "railcheck/v1/report.pb.h"

namespace railcheck {

// A report for a terminal: each rail, the coverage, the findings, and last the verdict.
std::string SummaryText(const v1::Report& report);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_SUMMARY_TEXT_H_
