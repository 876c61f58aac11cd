#include "controller/results/stored_run.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "common/host_list.h"
#include "common/status_macros.h"
#include "controller/checks/audit.h"
#include "controller/model/wire.h"
#include "controller/topology/part_names.h"

namespace railcheck {

v1::RunSummary SummaryOf(const v1::Report& report) {
  v1::RunSummary summary;
  summary.set_run(report.run());
  summary.set_profile(report.profile());
  summary.set_state(report.state());
  summary.set_verdict(report.verdict());
  summary.set_headline(report.headline());
  summary.set_started(report.started());
  summary.set_duration_seconds(report.duration_seconds());
  summary.set_failures(std::ranges::count_if(
      report.findings(),
      [](const v1::ReportFinding& finding) { return finding.severity() == "fail"; }));
  summary.set_warnings(report.findings_size() - summary.failures());
  *summary.mutable_coverage() = report.coverage();
  summary.set_simulated(report.simulated());
  if (report.has_sweep()) summary.set_sweep(report.sweep());
  for (const v1::HostCoverage::Exclusion& skipped : report.hosts().skipped()) {
    const auto hosts = ExpandHostList(skipped.hosts());
    summary.set_skipped_hosts(summary.skipped_hosts() + (hosts.ok() ? hosts->size() : 0));
  }
  for (const v1::WorkloadResult& workload : report.workloads()) {
    v1::WorkloadResult& brief = *summary.add_workloads() = workload;
    brief.clear_rows();
    brief.clear_events();
  }
  return summary;
}

absl::Status CheckWhole(const v1::Report& report) {
  if (!report.thinned()) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "only the summary and findings of run ", report.run(),
      " are kept; name a later run, and to keep more, raise `retention` in the fabric file"));
}

std::vector<LldpNeighbor> LldpNeighborsOf(const v1::RunRecord& record, const Surveys& surveys) {
  const v1::FabricSpec& plan = record.fabric();
  if (plan.cables().empty() || IsSkipped(plan, "cabling.neighbour")) return {};
  return MatchLldpNeighbors(Fabric(plan, surveys), surveys, record.switches());
}

Fabric FabricOf(const v1::RunRecord& record) {
  const Surveys& surveys = record.surveys();
  return Fabric(
      AsRouted(AsBuilt(record.fabric(), LldpNeighborsOf(record, surveys)), record.routing()),
      surveys);
}

std::vector<PortId> PortsIn(const Fabric& fabric, const v1::FabricSpec& earlier) {
  std::vector<PortId> ids;
  for (const v1::HostSpec& host : earlier.hosts()) {
    const HostId id = fabric.FindHost(host.name());
    for (const v1::PortSpec& port : host.ports()) {
      const PortId now = id == kNone ? kNone : fabric.FindPort(id, port.rail());
      const bool same = now != kNone && fabric.port(now).rate_bps == port.rate_bps() &&
                        fabric.port(now).selector == port.selector();
      ids.push_back(same ? now : kNone);
    }
  }
  return ids;
}

std::vector<bool> SlowPorts(const Fabric& fabric, const v1::Report& report) {
  std::vector<bool> slow(fabric.ports().size());
  for (const v1::PortSummary& port : report.ports()) {
    const PortId id = FindPort(fabric, port);
    if (id == kNone || port.verdict() != "fail") continue;
    // A port that failed for its firmware, say, is no slower for it.
    const double gbps = std::min(std::max(port.write_send_gbps(), port.read_send_gbps()),
                                 std::max(port.write_receive_gbps(), port.read_receive_gbps()));
    slow[id] = gbps * 1e9 < fabric.spec().limits().bandwidth() * fabric.port(id).rate_bps *
                                PayloadShare({fabric.spec().probe().mtu()});
  }
  return slow;
}

std::string PartOf(const v1::PortSummary& port) {
  return absl::StrCat("port:", port.host(), "/", port.rail());
}

PortId FindPort(const Fabric& fabric, const v1::PortSummary& port) {
  const HostId host = fabric.FindHost(port.host());
  return host == kNone ? kNone : fabric.FindPort(host, port.rail());
}

v1::ReportFinding Written(const Fabric& fabric, const Finding& finding) {
  v1::ReportFinding written;
  written.set_severity(finding.fails ? "fail" : "warn");
  written.set_kind(finding.kind);
  for (const Part& part : finding.suspects) written.add_suspects(PartName(fabric, part));
  if (!finding.names.empty())
    *written.mutable_suspects() = {finding.names.begin(), finding.names.end()};
  written.set_summary(finding.summary);
  for (const std::string& line : finding.evidence) written.add_evidence(line);
  written.set_action(finding.action);
  if (!finding.end.empty()) written.set_end(finding.end);
  for (const std::string& check : finding.checks) written.add_checks(check);
  if (finding.stage != kNone) written.set_stage(finding.stage + 1);
  if (finding.packets_to_clear > 0)
    written.set_packets_to_clear(std::round(finding.packets_to_clear));
  if (!finding.run.empty()) written.set_run(finding.run);
  if (finding.kept_from_probing && !finding.fails) written.set_kept_from_testing(true);
  WriteMeasures(finding.measures, *written.mutable_measures());
  return written;
}

Finding FindingFrom(const Fabric& fabric, const v1::ReportFinding& written,
                    const std::string& pattern) {
  Finding finding{.fails = IsFault(written),
                  .kind = written.kind(),
                  .summary = SummaryWithoutWaiver(written),
                  .evidence = {written.evidence().begin(), written.evidence().end()},
                  .action = written.action(),
                  .end = written.end(),
                  .checks = {written.checks().begin(), written.checks().end()},
                  .stage = static_cast<int>(written.stage()) - 1,
                  .pattern = pattern,
                  .packets_to_clear = written.packets_to_clear(),
                  .run = written.run(),
                  .measures = MeasuresIn(written.measures())};
  for (const std::string& name : written.suspects()) {
    std::optional<Part> part = FindPart(fabric, name);
    if (!part) part = FindWholePart(fabric, name);
    if (part) finding.suspects.push_back(*part);
    if (part || !IsLearnedName(name)) continue;
    const std::vector<Part> uplinks = UplinksNamedBy(fabric, name);
    finding.suspects.insert(finding.suspects.end(), uplinks.begin(), uplinks.end());
    finding.names = {written.suspects().begin(), written.suspects().end()};
  }
  return finding;
}

Finding FindingFrom(const Fabric& fabric, const v1::ReportFinding& written,
                    const v1::Report& report) {
  for (const v1::WorkloadResult& workload : report.workloads()) {
    if (written.has_stage() && workload.stage() == written.stage() &&
        workload.run() == written.run())
      return FindingFrom(fabric, written, workload.pattern());
  }
  return FindingFrom(fabric, written, "");
}

}  // namespace railcheck
