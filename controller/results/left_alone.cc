#include "controller/results/left_alone.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/text.h"

namespace railcheck {

namespace {

bool LoadCanCause(const Finding& finding) {
  const auto counts_traffic = [](const std::string& check) {
    return check == "qos.priority" || check == "counters.discards" || check == "counters.pause";
  };
  if (!finding.checks.empty()) return std::ranges::all_of(finding.checks, counts_traffic);
  return finding.kind != "corruption" && (finding.stage != kNone || KindOf(finding).load_can_cause);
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
    report.add_gaps(absl::StrCat("skipped ", entry.hosts(), ": ", reason));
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
