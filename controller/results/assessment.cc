// The half of Judge that sums a run up.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/diagnosis/merge.h"
#include "controller/model/pattern.h"
#include "controller/results/judge.h"
#include "controller/results/waivers.h"
#include "controller/stages/patterns.h"
#include "controller/stages/uplink_planner.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

std::string SomePorts(const Fabric& fabric, const std::vector<PortId>& ports) {
  constexpr size_t kNamed = 6;
  std::vector<std::string> names;
  for (size_t i = 0; i < std::min(kNamed, ports.size()); ++i)
    names.push_back(PortName(fabric, ports[i]));
  if (ports.size() > kNamed) names.emplace_back("...");
  return absl::StrCat(Count(ports.size(), "port"), " (", absl::StrJoin(names, ", "), ")");
}

const char* GapReason(v1::Outcome outcome) {
  switch (outcome) {
    case v1::OUTCOME_AGENT_ABSENT:
      return "no agent was connected";
    case v1::OUTCOME_AGENT_LOST:
      return "an agent went away";
    case v1::OUTCOME_NO_REPORT:
      return "an agent did not answer in time";
    case v1::OUTCOME_LEFT_OUT:
    case v1::OUTCOME_PORT_DOWN:
    case v1::OUTCOME_NO_DEVICE:
      return "a port was dead or unusable";
    case v1::OUTCOME_SKIPPED:
      return "an earlier probe did not drain in time";
    case v1::OUTCOME_BUSY:
      return "a job began";
    case v1::OUTCOME_CANCELLED:
      return "the run was cut short";
    default:
      return "a host could not set the probes up";
  }
}

bool IsOnlyOfPartners(const Scope& scope, const Finding& finding) {
  if (!finding.ports.empty())
    return std::none_of(finding.ports.begin(), finding.ports.end(),
                        [&](PortId port) { return scope.IsSubject(port); });
  const std::vector<HostId>& partners = scope.borrowed_hosts();
  return !finding.suspects.empty() &&
         std::all_of(finding.suspects.begin(), finding.suspects.end(), [&](const Part& part) {
           return part.kind == Part::Kind::kHost &&
                  std::find(partners.begin(), partners.end(), part.index) != partners.end();
         });
}

bool HasUplinksStage(const v1::Profile& profile) {
  return std::any_of(profile.stages().begin(), profile.stages().end(),
                     [](const v1::Stage& stage) { return stage.pattern() == v1::PATTERN_UPLINKS; });
}

}  // namespace

std::string UnjudgedPairsNote(int64_t pairs) {
  return absl::StrCat(
      "The rate of ", Count(pairs, "pair"),
      " was not judged: they are reachable, and were slow only in rounds that shared links.");
}

std::vector<Finding> Judge::Findings(const Assessment& so_far,
                                     std::vector<Finding> of_workloads) const {
  const auto passed = [&](const Part& part) {
    if (faults_.IsConvicted(fabric_.LinkOf(part))) return false;
    if (part.kind == Part::Kind::kPort)
      return so_far.port_verdicts[part.index] == PortVerdict::kPass;
    return part.kind == Part::Kind::kUplink && diagnosis_.HasPassed(fabric_.LinkOf(part));
  };
  std::vector<Finding> findings;
  for (Fault& fault : MergeFaults(fabric_, faults_.Current(), passed)) {
    bonds_.Narrow(fault);
    gpu_paths_.Reword(findings.emplace_back(FindingOf(fabric_, fault)));
  }
  const auto add = [&](std::vector<Finding> more) {
    std::move(more.begin(), more.end(), std::back_inserter(findings));
  };
  add(host_problems_.PortFindings([&](PortId port) { return ports_.of(port).measured; }));
  add(host_problems_.AgentFindings(/*excuses_absence=*/!profile_.fails_intermittent()));
  add(std::move(of_workloads));
  AddDefects(fabric_, audit().results, findings);
  add(ports_.LatencyOutliers(
      [&](PortId port) { return scope_.IsSubject(port) && passed(Part::Port(port)); }));
  add(transients_.Findings(fabric_, profile_.fails_intermittent()));
  add(contacts_.Findings([&](PortId port) { return faults_.IsDead(port); },
                         profile_.fails_intermittent()));

  for (Finding& finding : findings) {
    if (!finding.fails || !IsOnlyOfPartners(scope_, finding)) continue;
    finding.fails = false;
    absl::StrAppend(&finding.summary, " (a borrowed partner, which this run does not judge)");
  }
  std::stable_sort(findings.begin(), findings.end(), [](const Finding& a, const Finding& b) {
    return a.fails != b.fails ? a.fails : a.fails && a.suspects < b.suspects;
  });
  return findings;
}

void Judge::AssessPorts(Assessment& assessment) const {
  const std::set<PortId> in_doubt = diagnosis_.UndecidedPorts();
  std::vector<PortId> unmeasured;
  std::vector<PortId> undecided;
  std::vector<PortId> underloaded;
  std::vector<PortId> blind;
  assessment.port_verdicts.assign(fabric_.ports().size(), PortVerdict::kUntested);
  for (const PortId port : scope_.AllPorts()) {
    const PortFigures& figures = ports_.of(port);
    if (figures.measured && !in_doubt.contains(port))
      assessment.port_verdicts[port] = PortVerdict::kPass;
    if (scope_.IsSubject(port) && figures.measured && in_doubt.contains(port))
      undecided.push_back(port);
    if (!scope_.IsDue(port)) continue;
    ++assessment.ports_planned;
    if (!figures.measured) {
      unmeasured.push_back(port);
      continue;
    }
    ++assessment.ports_measured;
    if (diagnosis_.underloaded_ports().contains(port)) underloaded.push_back(port);
    if (figures.loss_unknown) blind.push_back(port);
  }
  // Uplinks need only as many ports as it takes to fill them, and a workload tells of its own gaps.
  const bool has_workload =
      std::any_of(profile_.stages().begin(), profile_.stages().end(),
                  [](const v1::Stage& stage) { return IsWorkload(stage.pattern()); });
  const bool needs_every_port = std::any_of(
      profile_.stages().begin(), profile_.stages().end(),
      [](const v1::Stage& stage) { return InfoOf(stage.pattern()).schedule != nullptr; });
  if (!needs_every_port && (has_workload || assessment.ports_measured > 0)) {
    assessment.ports_planned = assessment.ports_measured;
  } else if (!unmeasured.empty()) {
    const bool all_usable = std::all_of(unmeasured.begin(), unmeasured.end(),
                                        [&](PortId port) { return IsUsable(port); });
    assessment.gaps.push_back(
        absl::StrCat("not measured: ", SomePorts(fabric_, unmeasured),
                     all_usable ? "; no probe with a working partner was run" : ""));
  }
  if (!undecided.empty()) {
    assessment.gaps.push_back(
        absl::StrCat("neither cleared nor convicted: ", SomePorts(fabric_, undecided),
                     "; no retest with a good partner could be finished"));
  }
  if (!underloaded.empty()) {
    assessment.notes.push_back(
        absl::StrCat("No partner or path was fast enough to fill ", SomePorts(fabric_, underloaded),
                     "; the first was judged at ",
                     FormatRate(diagnosis_.underloaded_ports().at(underloaded.front())), "."));
  }
  if (!blind.empty()) {
    assessment.notes.push_back(
        absl::StrCat("The loss counters of ", SomePorts(fabric_, blind),
                     " could not be read, so loss shows there only as a low rate."));
  }
}

void Judge::AssessPairs(Assessment& assessment) const {
  assessment.pairs_planned = pairs_.planned();
  assessment.pairs_measured = pairs_.measured();
  assessment.pairs_rate_not_judged = pairs_.rate_not_judged();
  if (const int64_t missed = assessment.pairs_planned - assessment.pairs_measured; missed > 0) {
    std::set<std::string> reasons;
    for (const auto& [outcome, count] : pairs_.gaps()) reasons.insert(GapReason(outcome));
    if (pairs_.arrears().OwedPairs().size() > 0)
      reasons.insert("an agent went away or fell silent");
    assessment.gaps.push_back(absl::StrCat(
        "not measured: ", Thousands(missed), " of ", Count(assessment.pairs_planned, "pair"),
        reasons.empty() ? "" : "; ", absl::StrJoin(reasons, ", or ")));
  }
  if (diagnosis_.unexamined_pairs() > 0) {
    assessment.gaps.push_back(
        absl::StrCat("not retested: ", Count(diagnosis_.unexamined_pairs(), "pair"),
                     " with bad results, beyond the budget; repair the findings and run again"));
  }
  if (diagnosis_.ran_out_of_rounds())
    assessment.gaps.emplace_back("the retests used up their budget of rounds");
  if (assessment.pairs_rate_not_judged > 0) {
    assessment.notes.push_back(UnjudgedPairsNote(assessment.pairs_rate_not_judged));
  }
}

void Judge::AssessUplinks(Assessment& assessment) const {
  if (!HasUplinksStage(profile_)) return;
  if (HasUnknownUplinks(fabric_, scope_)) {
    const std::string reason =
        "no cabling file names them. Add `cabling`, or set `topology` to single_switch or direct "
        "if there are none";
    if (profile_.tolerates_unknowns()) {
      assessment.notes.push_back(absl::StrCat("Uplinks were not covered: ", reason, "."));
    } else {
      assessment.gaps.push_back(absl::StrCat("uplinks were not covered: ", reason));
    }
  }
  UplinkCoverage& uplinks = assessment.uplinks;
  if (const std::optional<UplinkCoverage> coverage = diagnosis_.uplink_coverage()) {
    uplinks = *coverage;
  } else {
    for (const UplinkId uplink : UplinksInScope(fabric_, scope_))
      uplinks.uncovered[uplink] = "the run ended before its test";
    uplinks.planned = uplinks.uncovered.size();
  }
  assessment.planned_uplinks = UplinksInScope(fabric_, scope_);
  if (!uplinks.uncovered.empty()) {
    const auto& [first, reason] = *uplinks.uncovered.begin();
    assessment.gaps.push_back(absl::StrCat("not covered: ", uplinks.uncovered.size(), " of ",
                                           Count(uplinks.planned, "uplink"), "; for ",
                                           PartPhrase(fabric_, Part::Uplink(first)), ", ", reason));
  }
  if (!uplinks.grouped.empty()) {
    assessment.notes.push_back(
        absl::StrCat("Paths could not be pinned to ", Count(uplinks.grouped.size(), "uplink"),
                     ". Each leaf's were tested as a group, against their planned capacity; one "
                     "weak link among many can pass."));
  }
  if (const int64_t outside = std::ssize(fabric_.uplinks()) - uplinks.planned;
      outside > 0 && scope_.focus() == nullptr) {
    assessment.notes.push_back(
        absl::StrCat("Outside this run: ", Count(outside, "uplink"),
                     " that no shortest path between the tested ports crosses."));
  }
}

void Judge::AssessChecks(bool ended, Assessment& assessment) const {
  assessment.notes.insert(assessment.notes.end(), audit().notes.begin(), audit().notes.end());
  // A run that has not ended is incomplete anyway, and some checks still wait for its end.
  if (!ended) return;
  for (const std::string& unknown : audit().unknowns) {
    if (profile_.needs_every_check()) {
      assessment.gaps.push_back(absl::StrCat("not checked: ", unknown));
    } else {
      assessment.notes.push_back(absl::StrCat("Not checked: ", unknown, "."));
    }
  }
}

Assessment Judge::Assess(const std::string& interruption) const {
  Assessment assessment;
  if (!interruption.empty()) assessment.gaps.push_back(interruption);
  AssessPorts(assessment);
  AssessPairs(assessment);
  AssessUplinks(assessment);
  AssessChecks(interruption.empty(), assessment);
  assessment.notes.insert(assessment.notes.end(), fabric_.cabling_notes().begin(),
                          fabric_.cabling_notes().end());
  WorkloadStages::Summary workloads = workloads_.Summarise();
  assessment.workloads = std::move(workloads.results);
  assessment.gaps.insert(assessment.gaps.end(), workloads.gaps.begin(), workloads.gaps.end());
  assessment.findings = Findings(assessment, std::move(workloads.findings));

  for (std::string& note : ApplyWaivers(fabric_, profile_, assessment.findings))
    assessment.notes.push_back(std::move(note));
  std::vector<PortId> left_out;
  bool fails = false;
  for (const Finding& finding : assessment.findings) {
    fails |= finding.fails;
    for (const PortId port : finding.ports) {
      if (finding.waiver != kNone && !assessment.workloads.empty() &&
          faults_.IsConvicted(Fabric::Sending(port)))
        left_out.push_back(port);
      PortVerdict& verdict = assessment.port_verdicts[port];
      if (finding.fails) verdict = PortVerdict::kFail;
      if (verdict == PortVerdict::kPass) verdict = PortVerdict::kWarn;
    }
  }
  if (!left_out.empty())
    assessment.notes.push_back(absl::StrCat(
        "Waived, and left out of the workloads and any soak from when the fault was found: ",
        SomePorts(fabric_, left_out), "."));
  for (const Finding& finding : assessment.findings) {
    // A host that could not take part to the end has not passed, though the plan went around it.
    const auto is_subject_host = [&](const Part& part) {
      const std::vector<HostId>& subjects = scope_.subject_hosts();
      return part.kind == Part::Kind::kHost &&
             std::find(subjects.begin(), subjects.end(), part.index) != subjects.end();
    };

    if (!finding.fails && finding.kept_from_probing && assessment.gaps.empty() &&
        std::any_of(finding.suspects.begin(), finding.suspects.end(), is_subject_host))
      assessment.gaps.push_back(finding.summary);
  }
  if (fails) {
    assessment.verdict = Verdict::kFail;
  } else if (assessment.gaps.empty()) {
    assessment.verdict = Verdict::kPass;
  }
  return assessment;
}

}  // namespace railcheck
