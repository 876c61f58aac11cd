#include "controller/report/tested_parts.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "controller/report/stored_run.h"

namespace railcheck {

namespace {

bool Overlap(const std::set<int>& a, const std::set<int>& b) {
  return std::any_of(a.begin(), a.end(), [&](int id) { return b.contains(id); });
}

bool CameFrom(const v1::ReportFinding& finding, const v1::CheckSummary& check) {
  return std::find(finding.checks().begin(), finding.checks().end(), check.check()) !=
         finding.checks().end();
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

bool NeedsLoad(absl::string_view check) {
  return absl::StartsWith(check, "counters.") || check == "link.flaps" || check == "pcie.aer" ||
         check == "qos.priority";
}

TestedParts::TestedParts(const Fabric& fabric, const v1::Report& report,
                         std::set<std::string> stale_runs)
    : fabric_(fabric), report_(report), stale_runs_(std::move(stale_runs)) {
  for (const v1::PortSummary& port : report.ports()) {
    const std::string part = PartOf(port);
    if (port.verdict() == "untested") untested_.Add(fabric, part);
    if (port.verdict() == "untested" || stale_runs_.contains(port.run())) continue;
    tested_.Add(fabric, part);
    if (port.has_write_send_gbps() || port.has_read_send_gbps()) rated_.Add(fabric, part);
    if (port.has_write_latency_us() || port.has_read_latency_us()) timed_.Add(fabric, part);
    if (port.has_gpu_send_gbps()) from_gpu_.Add(fabric, part);
  }
  for (const v1::UplinkSummary& uplink : report.uplinks()) {
    if (!stale_runs_.contains(uplink.run()))
      (uplink.verdict() == "untested" ? untested_ : tested_).Add(fabric, uplink.part());
  }
  rated_.uplinks = timed_.uplinks = tested_.uplinks;
}

bool TestedParts::Covers(const v1::ReportFinding& finding, const Cables& wanted) const {
  Cables missed = CablesOf(fabric_, finding);
  std::erase_if(missed.ports, [&](PortId id) { return tested_.ports.contains(id); });
  std::erase_if(missed.uplinks, [&](UplinkId id) { return tested_.uplinks.contains(id); });
  return !Overlap(missed, wanted);
}

bool TestedParts::Skipped(const v1::ReportFinding& finding) const {
  return std::any_of(report_.checks().begin(), report_.checks().end(),
                     [&](const v1::CheckSummary& check) {
                       return check.status() == "skipped" && CameFrom(finding, check);
                     });
}

bool TestedParts::IsUnknown(const v1::ReportFinding& finding) const {
  Cables unknown;
  for (const v1::CheckSummary& check : report_.checks()) {
    if (!CameFrom(finding, check)) continue;
    for (const std::string& part : check.unknown_parts()) unknown.Add(fabric_, part);
  }
  return Overlap(unknown, CablesOf(fabric_, finding));
}

bool TestedParts::HasRun(const std::string& pattern) const {
  return std::any_of(report_.workloads().begin(), report_.workloads().end(),
                     [&](const v1::WorkloadResult& workload) {
                       return workload.pattern() == pattern && workload.gaps().empty() &&
                              workload.status() != "not_applicable" &&
                              !stale_runs_.contains(workload.run());
                     });
}

const Cables& TestedParts::TestedFor(const v1::ReportFinding& finding) const {
  const std::string& kind = finding.kind();
  if (kind == "gpu_path" || kind == "gpudirect_unavailable") return from_gpu_;
  if (kind == "high_latency" || kind == "latency_outlier") return timed_;
  return kind == "low_bandwidth" || kind == "packet_loss" || kind == "path_mtu" ? rated_ : tested_;
}

bool TestedParts::Retested(const v1::ReportFinding& finding, const std::string& pattern) const {
  if (report_.state() != kFinished || IsUnknown(finding) || (!pattern.empty() && !HasRun(pattern)))
    return false;
  return std::all_of(finding.suspects().begin(), finding.suspects().end(),
                     [&](const std::string& suspect) {
                       Cables cables;
                       cables.Add(fabric_, suspect);
                       return Overlap(cables, TestedFor(finding)) && !Overlap(cables, untested_);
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
