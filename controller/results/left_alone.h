#ifndef RAILCHECK_CONTROLLER_RESULTS_LEFT_ALONE_H_
#define RAILCHECK_CONTROLLER_RESULTS_LEFT_ALONE_H_

#include <map>
#include <string>

#include "controller/results/results.h"

namespace railcheck {

// What a run's results say of the hosts and links that it left to others.

// Skipped is not passed: lists the hosts with their reasons, as gaps.
void AddSkippedHosts(const Fabric& fabric, const std::map<HostId, std::string>& skipped,
                     v1::Report& report);

// Disturbed is not failed: a finding that a job's traffic could have caused on `disturbed` becomes
// a warning, and its parts are untested.
void ExcuseDisturbed(const Fabric& fabric, const Cables& disturbed, Results& results);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_LEFT_ALONE_H_
