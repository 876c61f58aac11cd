#include "controller/stages/host_test_outcome.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "common/names.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/model/skipped_checks.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

constexpr size_t kSeparateFindings = 8;

Finding FindingOfDefect(const Fabric& fabric, const HostDefect& defect) {
  const Observation& seen = defect.seen;
  Finding finding{.fails = seen.fails,
                  .kind = defect.kind,
                  .suspects = seen.parts,
                  .summary = absl::StrCat(Phrases(fabric, seen.parts, "or"), ": ", seen.problem),
                  .action = seen.action};
  if (seen.fails) finding.measures = seen.measures;
  if (seen.parts.size() == 1)
    finding.evidence.push_back("at: " + PartPlace(fabric, seen.parts.front()));
  for (size_t i = 0; i < std::min(kEvidenceLines, seen.evidence.size()); ++i)
    finding.evidence.push_back(Printable(seen.evidence[i]));
  return finding;
}

Finding FindingOfAll(const Fabric& fabric, const std::vector<const HostDefect*>& alike) {
  HostDefect all = *alike.front();
  all.seen.parts.clear();
  all.seen.evidence.clear();
  for (const HostDefect* defect : alike) {
    const Observation& seen = defect->seen;
    all.seen.parts.insert(all.seen.parts.end(), seen.parts.begin(), seen.parts.end());
    KeepWorst(seen.measures, all.seen.measures);
    if (!seen.evidence.empty())
      all.seen.evidence.push_back(
          absl::StrCat(Phrases(fabric, seen.parts, "or"), ": ", seen.evidence.front()));
  }
  Finding finding = FindingOfDefect(fabric, all);
  finding.summary = absl::StrCat(Phrases(fabric, finding.suspects, "and"), ": ", all.seen.problem);
  return finding;
}

}  // namespace

void HostTestOutcome::AddGaps(const HostGaps& more, const std::string& prefix) {
  for (const auto& [reason, hosts] : more) gaps[prefix + reason].insert(hosts.begin(), hosts.end());
}

void HostTestOutcome::AddHostsWithoutLikes(const WorkloadContext& context, const HostRoster& roster,
                                           const std::set<HostId>& measured,
                                           const std::string& prefix) {
  if (context.scope.AllHosts().size() == context.fabric.hosts().size()) return;
  std::map<std::string, std::vector<HostId>> by_model;
  for (const HostId host : measured) by_model[roster.ModelOf(host)].push_back(host);
  for (const auto& [model, hosts] : by_model) {
    if (hosts.size() == 1)
      gaps[prefix + "no like host was measured to hold it to; add an idle one, or test all hosts"]
          .insert(hosts.front());
  }
}

WorkloadOutcome HostTestOutcome::Conclude(const WorkloadContext& context,
                                          v1::WorkloadResult result) const {
  const Fabric& fabric = context.fabric;
  const std::set<HostId> judged(context.scope.subject_hosts().begin(),
                                context.scope.subject_hosts().end());
  const auto judged_of = [&](const std::set<HostId>& hosts) {
    std::vector<HostId> both;
    std::ranges::set_intersection(hosts, judged, std::back_inserter(both));
    return both;
  };
  WorkloadOutcome outcome{.result = std::move(result), .spoiled = spoiled};
  // That fault may be waived, or a borrowed host's.
  if (spoiled)
    outcome.gaps.emplace_back(
        "it did badly for a fault that has its own finding; run it again after the repair");
  std::vector<HostId> whole = judged_of(tested);
  for (const auto& gap : gaps) {
    if (const std::vector<HostId> hosts = judged_of(gap.second); !hosts.empty())
      outcome.gaps.push_back(absl::StrCat(HostList(fabric, hosts), ": ", gap.first));
    std::erase_if(whole, [&](HostId host) { return gap.second.contains(host); });
  }
  outcome.result.set_tested_hosts(HostList(fabric, whole));

  std::map<std::tuple<std::string, std::string, bool>, std::vector<const HostDefect*>> groups;
  for (const HostDefect& defect : defects)
    groups[{defect.kind, defect.seen.problem, defect.seen.fails}].push_back(&defect);
  for (const auto& [key, alike] : groups) {
    std::set<HostId> hosts;
    for (const HostDefect* defect : alike) hosts.insert(HostOf(fabric, defect->seen.parts.front()));
    if (hosts.size() > kSeparateFindings) {
      outcome.findings.push_back(FindingOfAll(fabric, alike));
    } else {
      for (const HostDefect* defect : alike)
        outcome.findings.push_back(FindingOfDefect(fabric, *defect));
    }
  }
  return outcome;
}

void RateFloor::Raise(double share, double of_bps, const char* of_what) {
  if (share * of_bps > bps)
    *this = {share * of_bps, absl::StrCat(ExactPercent(share), " of ", of_what)};
}

void RateFloor::RaiseToContract(double contract_bps, const char* key) {
  if (contract_bps > bps) *this = {contract_bps, absl::StrCat("`", key, "`")};
}

std::string RateFloor::Against(double measured_bps) const {
  return absl::StrCat(FormatByteRate(measured_bps), " (limit ", FormatByteRate(bps), ": ", source,
                      ")");
}

std::string TroubleText(const v1::HostTestResult& result) {
  return Printable(absl::StrCat(
      "while ", result.activity().empty() ? "starting" : result.activity(), ": ", result.detail()));
}

HostDefect TransientDefect(const WorkloadContext& context, std::vector<Part> parts,
                           const std::string& trouble) {
  return {"transient",
          {std::move(parts),
           absl::StrCat("`", PatternName(context.stage.pattern()),
                        "` went wrong once, and passed when it was repeated"),
           "Look at the kernel log of that time, and run it again.",
           {trouble},
           context.fails_intermittent}};
}

void SetBothRates(Figures& figures, const std::string& name, double bps) {
  figures[name + "_gbps"] = bps / 1e9;
  figures[name + "_gbyte_per_s"] = bps / 8e9;
}

const char* WhySkipped(const Fabric& fabric, const Scope& /*scope*/, const v1::Stage& stage) {
  return IsSkipped(fabric.spec(), PatternName(stage.pattern())) ? "`skip_checks` names it"
                                                                : nullptr;
}

}  // namespace railcheck
