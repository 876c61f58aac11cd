#ifndef RAILCHECK_CONTROLLER_REPORT_SUMMARY_TEXT_H_
#define RAILCHECK_CONTROLLER_REPORT_SUMMARY_TEXT_H_

#include <string>

#include "railcheck/v1/report.pb.h"

namespace railcheck {

// A report for a terminal: each rail, the coverage, the findings, and last the verdict.
std::string SummaryText(const v1::Report& report);

// It says which run it came from, unless that is `run`.
std::string FindingText(const v1::ReportFinding& finding, const std::string& run);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_SUMMARY_TEXT_H_
