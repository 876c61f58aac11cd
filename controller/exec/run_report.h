#ifndef RAILCHECK_CONTROLLER_EXEC_RUN_REPORT_H_
#define RAILCHECK_CONTROLLER_EXEC_RUN_REPORT_H_

#include <optional>
#include <string>

#include "controller/exec/host_selection.h"
#include "controller/exec/run_executor.h"
#include "controller/results/combination.h"

namespace railcheck {

// Each takes a `heading` that names the run and its state. `interruption` says why it has not
// reached its end, if it has not.

// Of a run that has not begun to measure.
v1::Report EmptyReport(const Fabric& fabric, const v1::Profile& profile, const HostSelection& hosts,
                       Store& store, v1::Report heading, const std::string& interruption);

// Brings together what the run measured, what jobs may have disturbed, the run before a retest, and
// the baseline.
v1::Report ReportOf(const RunExecutor& executor, const v1::RunRequest& request,
                    const HostSelection& hosts, const std::optional<PriorRun>& prior, Store& store,
                    v1::Report heading, const std::string& interruption);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_RUN_REPORT_H_
