#include "controller/results/left_alone.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "controller/results/finding_kinds.h"
#include "controller/results/stored_run.h"

namespace railcheck {

namespace {

bool LoadCanCause(const Finding& finding) {
  const auto counts_traffic = [](const std::string& check) {
    return check == "qos.priority" || check == "counters.discards" || check == "counters.pause";
  };
  if (!finding.checks.empty()) return std::ranges::all_of(finding.checks, counts_traffic);
  return finding.kind != "corruption" &&
         (finding.stage != kNone || KindNamed(finding.kind).load_can_cause);
}

// A workload's fault is known as such by that workload's result, and only its repeat ends it.
void KeepWorkloadsOf(const std::vector<Finding>& findings, const v1::Report& earlier,
                     v1::Report& report) {
  auto& workloads = *report.mutable_workloads();
  for (v1::WorkloadResult old : earlier.workloads()) {
    if (!old.has_run()) old.set_run(earlier.run());
    if (std::ranges::none_of(findings, [&](const Finding& finding) {
          return finding.fails && finding.run == old.run() &&
                 std::cmp_equal(finding.stage + 1, old.stage());
        }))
      continue;
    const auto place =
        std::find_if(workloads.begin(), workloads.end(), [&](const v1::WorkloadResult& other) {
          return other.stage() == old.stage() && other.run() == old.run();
        });
    v1::WorkloadResult& kept = place == workloads.end() ? *workloads.Add() : *place;
    kept = std::move(old);
  }
}

}  // namespace

void AddSkippedHosts(const Fabric& fabric, const std::map<HostId, std::string>& skipped,
                     const char* remedy, v1::Report& report) {
  std::map<std::string, std::vector<HostId>> by_reason;
  for (const auto& [host, reason] : skipped) by_reason[reason].push_back(host);
  for (const auto& [reason, hosts] : by_reason) {
    v1::HostCoverage::Exclusion& entry = *report.mutable_hosts()->add_skipped();
    entry.set_hosts(HostList(fabric, hosts));
    entry.set_reason(reason);
    report.add_gaps(absl::StrCat("skipped ", entry.hosts(), ": ", reason, remedy));
  }
}

std::vector<Finding> TakeFindingsOn(const Fabric& fabric, const Cables& skipped,
                                    v1::Report& earlier) {
  const auto is_skipped = [&](const Part& part) {
    return CablesOf(fabric, {part}).Overlaps(skipped);
  };
  std::vector<Finding> taken;
  google::protobuf::RepeatedPtrField<v1::ReportFinding> others;
  for (const v1::ReportFinding& old : earlier.findings()) {
    Finding finding = FindingFrom(fabric, old, earlier);
    if (std::ranges::none_of(finding.suspects, is_skipped)) {
      *others.Add() = old;
      continue;
    }
    // A check's finding holds for each of its parts. A probe's suspects are alternatives.
    if (!finding.checks.empty() && finding.names.empty()) {
      v1::ReportFinding rest = old;
      rest.clear_suspects();
      for (const Part& part : finding.suspects) {
        if (!is_skipped(part)) rest.add_suspects(PartName(fabric, part));
      }
      if (!rest.suspects().empty()) *others.Add() = std::move(rest);
      std::erase_if(finding.suspects, [&](const Part& part) { return !is_skipped(part); });
    }
    if (finding.run.empty()) finding.run = earlier.run();
    const Cables cables = CablesOf(fabric, finding.suspects);
    for (const v1::PortSummary& port : earlier.ports()) {
      const PortId id = FindPort(fabric, port);
      if (cables.ports.contains(id) && skipped.ports.contains(id) &&
          (port.verdict() == "warn" || (finding.fails && port.verdict() == "fail")))
        finding.ports.push_back(id);
    }
    taken.push_back(std::move(finding));
  }
  *earlier.mutable_findings() = std::move(others);
  return taken;
}

void KeepEarlierResults(const Fabric& fabric, const Cables& skipped, const v1::Report& earlier,
                        std::vector<Finding> findings, Results& results) {
  std::erase_if(findings, [&](const Finding& finding) {
    return std::ranges::any_of(results.findings, [&](const Finding& again) {
      return again.kind == finding.kind && again.suspects == finding.suspects &&
             again.fails == finding.fails;
    });
  });
  KeepWorkloadsOf(findings, earlier, results.report);
  for (Finding& finding : findings) results.findings.push_back(std::move(finding));
  Coverage before = Coverage::Of(fabric, earlier);
  const auto keep = [&](const Part& part, const auto& old, auto& summaries) {
    results.coverage.parts()[part] = before.parts().at(part);
    auto& summary = summaries[part.index] = old;
    if (!summary.has_run()) summary.set_run(earlier.run());
  };
  for (const v1::PortSummary& old : earlier.ports()) {
    const PortId id = FindPort(fabric, old);
    if (skipped.ports.contains(id)) keep(Part::Port(id), old, results.ports);
  }
  for (const v1::UplinkSummary& old : earlier.uplinks()) {
    const std::optional<Part> part = FindPart(fabric, old.part());
    if (part && skipped.uplinks.contains(part->index)) keep(*part, old, results.uplinks);
  }
}

void ExcuseDisturbed(const Fabric& fabric, const Cables& disturbed, Results& results) {
  for (Finding& finding : results.findings) {
    const Cables cables = CablesOf(fabric, finding.suspects);
    if (!LoadCanCause(finding) || !cables.Overlaps(disturbed)) continue;
    finding.kind = "disturbed";
    absl::StrAppend(&finding.summary, " (beside a job, so not confirmed)");
    finding.action =
        "A job's traffic could have caused this. Test again when the hosts near it are idle.";
    if (!std::exchange(finding.fails, false)) continue;
    results.report.add_gaps(absl::StrCat("not confirmed: ", finding.summary));
    for (const Part& cable : cables.Parts()) {
      const auto proof = results.coverage.parts().find(cable);
      if (proof == results.coverage.parts().end()) continue;
      proof->second.failed = false;
      proof->second.shortfall = "a job could have caused its bad result";
    }
  }
}

}  // namespace railcheck
