#ifndef RAILCHECK_CONTROLLER_REPORT_REPORT_JSON_H_
#define RAILCHECK_CONTROLLER_REPORT_REPORT_JSON_H_

#include <string>

#include "railcheck/v1/details.pb.h"
#include "railcheck/v1/report.pb.h"

namespace railcheck {

// What ToJson gives for the report with the inventory of `details`, in a fraction of the memory.
std::string ReportJson(const v1::Report& report, const v1::ReportDetails& details = {});

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_REPORT_JSON_H_
