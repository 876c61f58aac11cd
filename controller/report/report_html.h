#ifndef RAILCHECK_CONTROLLER_REPORT_REPORT_HTML_H_
#define RAILCHECK_CONTROLLER_REPORT_REPORT_HTML_H_

#include <string>

#include "railcheck/v1/details.pb.h"
#include "railcheck/v1/report.pb.h"

namespace railcheck {

// The page of controller/report/page, with one run's data in it.
std::string ReportHtml(const v1::Report& report, const v1::ReportDetails& details);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_REPORT_HTML_H_
