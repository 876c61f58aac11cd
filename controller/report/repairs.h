#ifndef RAILCHECK_CONTROLLER_REPORT_REPAIRS_H_
#define RAILCHECK_CONTROLLER_REPORT_REPAIRS_H_

#include <string>

#include "controller/report/places.h"
#include "controller/results/fault_history.h"
#include "railcheck/v1/details.pb.h"

namespace railcheck {

// One for each place that someone must go to, by rack.
void AddRepairs(const Places& places, const FaultHistory& history, const v1::Report& report,
                v1::ReportDetails& details);

std::string RepairsCsv(const v1::Report& report, const v1::ReportDetails& details);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_REPAIRS_H_
