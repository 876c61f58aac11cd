#ifndef RAILCHECK_CONTROLLER_RESULTS_SUMMARIES_H_
#define RAILCHECK_CONTROLLER_RESULTS_SUMMARIES_H_

#include "controller/checks/counter_rises.h"
#include "controller/diagnosis/port_figures.h"
#include "controller/topology/scope.h"
#include "railcheck/v1/report.pb.h"

namespace railcheck {

// A run's figures as its report gives them. None of these has a verdict.
v1::HostCoverage HostsOf(const Fabric& fabric, const Scope& scope);
// `rises` may be null.
v1::PortSummary PortSummaryOf(const Fabric& fabric, PortId port, const PortFigures& figures,
                              const Rises* rises);
v1::UplinkSummary UplinkSummaryOf(const Fabric& fabric, UplinkId uplink, const PortTable& figures);
v1::WorkloadResult Tidied(v1::WorkloadResult workload);
// Over the report's ports.
v1::RailSummary RailSummaryOf(int rail, const v1::Report& report);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_SUMMARIES_H_
