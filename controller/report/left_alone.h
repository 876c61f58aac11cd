#ifndef RAILCHECK_CONTROLLER_REPORT_LEFT_ALONE_H_
#define RAILCHECK_CONTROLLER_REPORT_LEFT_ALONE_H_

#include <map>
#include <string>

#include "controller/topology/fabric.h"
#include "controller/topology/part_names.h"
#include "railcheck/v1/report.pb.h"

namespace railcheck {

// What a report says of the hosts and links that its run left to others. SumUp must follow.

// Skipped is not passed: lists the hosts with their reasons, and makes a pass incomplete.
void AddSkippedHosts(const Fabric& fabric, const std::map<HostId, std::string>& skipped,
                     v1::Report& report);

// Disturbed is not failed: a finding that a job's traffic could have caused on `disturbed` becomes
// a warning, and its parts are untested. So are those of `left` that were measured only in part.
void ExcuseDisturbed(const Fabric& fabric, const Cables& disturbed, const Cables& left,
                     v1::Report& report);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_LEFT_ALONE_H_
