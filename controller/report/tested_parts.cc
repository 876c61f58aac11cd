#include "controller/report/tested_parts.h"

#include <algorithm>

#include "controller/report/stored_run.h"

namespace railcheck {

namespace {

bool Overlap(const std::set<int>& a, const std::set<int>& b) {
  return std::any_of(a.begin(), a.end(), [&](int id) { return b.contains(id); });
}

}  // namespace

Cables CablesOf(const Fabric& fabric, const v1::ReportFinding& finding) {
  Cables cables;
  for (const std::string& suspect : finding.suspects()) cables.Add(fabric, suspect);
  return cables;
}

bool Overlap(const Cables& a, const Cables& b) {
  return Overlap(a.ports, b.ports) || Overlap(a.uplinks, b.uplinks);
}

TestedParts::TestedParts(const Fabric& fabric, const v1::Report& report)
    : fabric_(fabric), report_(report) {
  for (const v1::PortSummary& port : report.ports())
    (port.verdict() == "untested" ? untested_ : tested_).Add(fabric, PartOf(port));
  for (const v1::UplinkSummary& uplink : report.uplinks())
    (uplink.verdict() == "untested" ? untested_ : tested_).Add(fabric, uplink.part());
}

bool TestedParts::HasCheck(const v1::ReportFinding& finding, const char* status) const {
  return std::any_of(
      report_.checks().begin(), report_.checks().end(), [&](const v1::CheckSummary& check) {
        return check.status() == status &&
               std::find(finding.checks().begin(), finding.checks().end(), check.check()) !=
                   finding.checks().end();
      });
}

bool TestedParts::Retested(const v1::ReportFinding& finding, const std::string& pattern) const {
  if (report_.state() != kFinished || HasCheck(finding, "unknown")) return false;
  if (!pattern.empty() && std::none_of(report_.workloads().begin(), report_.workloads().end(),
                                       [&](const v1::WorkloadResult& workload) {
                                         return workload.pattern() == pattern &&
                                                workload.gaps().empty() &&
                                                workload.status() != "not_applicable";
                                       }))
    return false;
  return std::all_of(finding.suspects().begin(), finding.suspects().end(),
                     [&](const std::string& suspect) {
                       Cables cables;
                       cables.Add(fabric_, suspect);
                       return Overlap(cables, tested_) && !Overlap(cables, untested_);
                     });
}

std::string PatternOf(const v1::Report& report, const v1::ReportFinding& finding) {
  for (const v1::WorkloadResult& workload : report.workloads()) {
    if (finding.has_stage() && workload.stage() == finding.stage() &&
        workload.run() == finding.run())
      return workload.pattern();
  }
  return "";
}

}  // namespace railcheck
