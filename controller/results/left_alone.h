#ifndef RAILCHECK_CONTROLLER_RESULTS_LEFT_ALONE_H_
#define RAILCHECK_CONTROLLER_RESULTS_LEFT_ALONE_H_

#include <map>
#include <string>
#include <vector>

#include "controller/results/results.h"

namespace railcheck {

// What a run's results say of the hosts and links that it left to others.

// Skipped is not passed: lists the hosts with their reasons, as gaps that end in `remedy`.
void AddSkippedHosts(const Fabric& fabric, const std::map<HostId, std::string>& skipped,
                     const char* remedy, v1::Report& report);

// Skipped is not repaired either. Takes what concerns the cables that a retest skipped out of the
// findings of the run before.
std::vector<Finding> TakeFindingsOn(const Fabric& fabric, const Cables& skipped,
                                    v1::Report& earlier);
// Adds those `findings` to the retest's results, and what that run had proved of those cables.
void KeepEarlierResults(const Fabric& fabric, const Cables& skipped, const v1::Report& earlier,
                        std::vector<Finding> findings, Results& results);

// Disturbed is not failed: a finding that a job's traffic could have caused on `disturbed` becomes
// a warning, and its parts are untested.
void ExcuseDisturbed(const Fabric& fabric, const Cables& disturbed, Results& results);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_LEFT_ALONE_H_
