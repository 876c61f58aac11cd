#ifndef RAILCHECK_CONTROLLER_REPORT_WORKLOAD_TEXT_H_
#define RAILCHECK_CONTROLLER_REPORT_WORKLOAD_TEXT_H_

#include <string>

#include "railcheck/v1/report.pb.h"

namespace railcheck {

// Each workload's line, with its table where that is short. Empty if the run has none.
std::string WorkloadsText(const v1::Report& report);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_WORKLOAD_TEXT_H_
