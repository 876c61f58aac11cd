#ifndef RAILCHECK_CONTROLLER_REPORT_REPORT_BUILDER_H_
#define RAILCHECK_CONTROLLER_REPORT_REPORT_BUILDER_H_

#include <string>

#include "controller/results/judge.h"
#include "controller/topology/fabric.h"
#include "controller/topology/scope.h"
#include "railcheck/v1/report.pb.h"

namespace railcheck {

// Adds the verdict and all that supports it to `heading`, which names the run. `interruption` says
// why the run has not reached its end, if it has not.
v1::Report BuildReport(v1::Report heading, const Fabric& fabric, const Scope& scope,
                       const Judge& judge, const std::string& interruption);

// Brings the verdict, the rails and the headline into line with the findings and the ports.
void SumUp(const Fabric& fabric, const Scope& scope, v1::Report& report);

// `profile` holds the finding's waiver, if it has one.
v1::ReportFinding Written(const Fabric& fabric, const v1::Profile& profile, const Finding& finding);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_REPORT_BUILDER_H_
