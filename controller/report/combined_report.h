#ifndef RAILCHECK_CONTROLLER_REPORT_COMBINED_REPORT_H_
#define RAILCHECK_CONTROLLER_REPORT_COMBINED_REPORT_H_

#include <vector>

#include "controller/topology/fabric.h"
#include "controller/topology/scope.h"
#include "railcheck/v1/report.pb.h"

namespace railcheck {

// What a retest starts from.
struct PriorRun {
  v1::Report report;                        // Itself combined, if it is a retest's.
  std::vector<v1::HardwareChange> changes;  // Since then.
  int64_t pairs = 0;                        // That the whole profile has now.
};

// Fills in what the retest's own report leaves out, and decides the verdict anew. An earlier fault
// stays until its parts have been tested again.
v1::Report CombineReports(const Fabric& fabric, const Scope& scope, const v1::Profile& profile,
                          const PriorRun& prior, v1::Report retest);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_COMBINED_REPORT_H_
