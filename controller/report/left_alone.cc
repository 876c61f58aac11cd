#include "controller/report/left_alone.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "controller/report/stored_run.h"
#include "controller/report/tested_parts.h"

namespace railcheck {

namespace {

void AddGap(std::string gap, v1::Report& report) {
  report.add_gaps(std::move(gap));
  report.set_verdict("incomplete");  // SumUp puts a failure back.
}

bool LoadCanCause(const v1::ReportFinding& finding) {
  constexpr const char* kKinds[] = {"low_bandwidth", "high_latency", "latency_outlier",
                                    "packet_loss",   "gpu_path",     "transient"};
  const auto counts_traffic = [](const std::string& check) {
    return check == "qos.priority" || check == "counters.discards" || check == "counters.pause";
  };
  if (!finding.checks().empty())
    return std::all_of(finding.checks().begin(), finding.checks().end(), counts_traffic);
  return finding.has_stage() ||
         std::count(std::begin(kKinds), std::end(kKinds), finding.kind()) > 0;
}

}  // namespace

void AddSkippedHosts(const Fabric& fabric, const std::map<HostId, std::string>& skipped,
                     v1::Report& report) {
  std::map<std::string, std::vector<HostId>> by_reason;
  for (const auto& [host, reason] : skipped) by_reason[reason].push_back(host);
  for (const auto& [reason, hosts] : by_reason) {
    v1::HostCoverage::Exclusion& entry = *report.mutable_hosts()->add_skipped();
    entry.set_hosts(HostList(fabric, hosts));
    entry.set_reason(reason);
    AddGap(absl::StrCat("skipped ", entry.hosts(), ": ", reason), report);
  }
}

void ExcuseDisturbed(const Fabric& fabric, const Cables& disturbed, const Cables& left,
                     v1::Report& report) {
  Cables excused;
  Cables failing;
  int count = 0;
  for (v1::ReportFinding& finding : *report.mutable_findings()) {
    const bool excuses = LoadCanCause(finding) && Overlap(CablesOf(fabric, finding), disturbed);
    for (const std::string& suspect : finding.suspects()) {
      if (finding.severity() == "fail") (excuses ? excused : failing).Add(fabric, suspect);
    }
    if (!excuses) continue;
    count += finding.severity() == "fail" ? 1 : 0;
    finding.set_severity("warn");
    finding.set_kind("disturbed");
    absl::StrAppend(finding.mutable_summary(), " (beside a job, so not confirmed)");
    finding.set_action(
        "A job's traffic could have caused this. Test again when the hosts near it are idle.");
  }
  std::stable_partition(
      report.mutable_findings()->pointer_begin(), report.mutable_findings()->pointer_end(),
      [](const v1::ReportFinding* finding) { return finding->severity() == "fail"; });
  for (v1::PortSummary& port : *report.mutable_ports()) {
    const PortId id = FindPort(fabric, port);
    const bool both_ways = port.has_write_send_gbps() && port.has_write_receive_gbps();
    if (!failing.ports.contains(id) &&
        (excused.ports.contains(id) || (left.ports.contains(id) && !both_ways)))
      port.set_verdict("untested");
  }
  for (v1::UplinkSummary& uplink : *report.mutable_uplinks()) {
    const std::optional<Part> part = FindPart(fabric, uplink.part());
    if (part && excused.uplinks.contains(part->index) && !failing.uplinks.contains(part->index))
      uplink.set_verdict("untested");
  }
  if (count > 0)
    AddGap(absl::StrCat("not confirmed: ", Count(count, "bad result"), " beside a job"), report);
}

}  // namespace railcheck
