#ifndef RAILCHECK_CONTROLLER_RESULTS_VERDICT_H_
#define RAILCHECK_CONTROLLER_RESULTS_VERDICT_H_

#include <string>

#include "controller/results/results.h"
#include "controller/topology/scope.h"

namespace railcheck {

// Gives the run and each of its parts a verdict, from coverage, findings and waivers. Nothing else
// does.
v1::Report Conclude(const Fabric& fabric, const Scope& scope, const v1::Profile& profile,
                    Results results);

// For a run whose results are out of reach: it has only a gap.
v1::Report LostReport(const v1::RunSummary& run, const std::string& cause);

std::string UnjudgedPairsNote(int64_t pairs);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_VERDICT_H_
