#include "controller/results/assessment.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text.h"
#include "controller/diagnosis/merge.h"
#include "controller/diagnosis/miswired_uplinks.h"
#include "controller/diagnosis/wording.h"
#include "controller/model/pattern.h"
#include "controller/model/skipped_checks.h"
#include "controller/model/wire.h"
#include "controller/results/routing_notes.h"
#include "controller/results/summaries.h"
#include "controller/stages/patterns.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

bool IsOnlyOfPartners(const Fabric& fabric, const Scope& scope, const Finding& finding) {
  if (scope.has_parts()) {
    return !finding.suspects.empty() && std::ranges::none_of(finding.ports, [&](PortId port) {
      return scope.IsSubject(port);
    }) && std::ranges::none_of(finding.suspects, [&](const Part& part) {
      return scope.Concerns(fabric, part);
    });
  }
  if (!finding.ports.empty())
    return std::ranges::none_of(finding.ports, [&](PortId port) { return scope.IsSubject(port); });
  const std::vector<HostId>& partners = scope.borrowed_hosts();
  return !finding.suspects.empty() && std::ranges::all_of(finding.suspects, [&](const Part& part) {
    return (part.kind == Part::Kind::kHost || part.kind == Part::Kind::kGpu) &&
           std::ranges::find(partners, part.index) != partners.end();
  });
}

// Adds what the switches' counters proved of an uplink to what its flows did.
void AddCountedProof(const RunKnowledge& run, UplinkId uplink, Proof& proof) {
  const Fabric& fabric = run.fabric;
  const Faults& faults = run.faults;
  const CounterTest& counters = *run.counters;
  const LinkId link = fabric.Upward(uplink);
  if (faults.IsConvicted(link)) return;
  if (counters.losses().IsSuspect(uplink)) proof.shortfall = counters.WhyUnproved(uplink);
  if (counters.WhyUnproved(uplink) != nullptr) return;
  if (proof.group_only) {
    // A bad link beside it spoils their group's load. But no counter shows which link is late.
    const LinkId group = fabric.Enclosing(link);
    if (faults.IsUntimed(fabric.uplinks()[uplink])) return;
    if (faults.MayExplain({.out = {group}}) && !faults.IsLate(fabric.PartOf(group))) {
      proof.failed = false;
      proof.shortfall.clear();
    }
    if (run.diagnosis.LacksOnlyLoad(uplink)) proof.shortfall.clear();
    if (proof.failed || !proof.shortfall.empty()) return;
    proof.group_only = false;
    proof.loss_free_packets = 0;
    proof.stages |= Proof::StageBit(run.counted_stage);
    proof.Pass(Aspect::kRate);
  }
  proof.loss_free_packets += counters.losses().LossFreePackets(uplink);
}

// Gives the uplinks their counted rates, and says how many the counters proved, and why not the
// others.
void DescribeCounting(const Fabric& fabric, const CounterTest& counters,
                      const v1::ProbeSettings& probe, Results& results) {
  const auto gbps = [&](LinkId link) {
    return std::round(counters.rates().BestRate(link) *
                      PayloadShare({probe.mtu(), probe.message_size()}) / 1e5) /
           1e4;
  };
  int proved = 0;
  std::map<std::string, std::vector<UplinkId>> unproved;
  for (auto& [uplink, summary] : results.uplinks) {
    const LinkId upward = fabric.Upward(uplink);
    if (gbps(upward) > 0) summary.set_up_gbps(gbps(upward));
    if (gbps(Fabric::Opposite(upward)) > 0) summary.set_down_gbps(gbps(Fabric::Opposite(upward)));
    if (results.coverage.parts().at(Part::Uplink(uplink)).failed) continue;
    if (const char* why = counters.WhyUnproved(uplink)) {
      unproved[why].push_back(uplink);
    } else {
      summary.add_proved_by("switch_counters");
      ++proved;
    }
  }
  if (proved > 0)
    results.report.add_notes(
        absl::StrCat("The switches' counters proved ", Count(proved, "uplink"), " one by one."));
  for (const auto& [why, uplinks] : unproved) {
    results.report.add_notes(absl::StrCat(
        "The switches' counters could not prove ", Count(uplinks.size(), "uplink"), ", such as ",
        PartName(fabric, Part::Uplink(uplinks.front())), ": ", why, "."));
  }
}

// Flows between NICs that count no loss prove only an uplink's rate, and their numbered packets
// only its group.
void DoubtUncountedLoss(const RunKnowledge& run, LinkId link, Proof& proof) {
  if (!run.losses.has_subjects() || !run.fabric.spec().qos().lossless() || proof.failed ||
      !proof.shortfall.empty() || proof.stages == 0 || proof.loss_free_packets > 0)
    return;
  const LinkId group = run.fabric.Enclosing(link);
  const double packets = std::min(run.symptoms.LossFreePackets(group),
                                  run.symptoms.LossFreePackets(Fabric::Opposite(group)));
  if (packets > 0 && IsSkipped(run.fabric.spec(), kEachUplink)) {
    proof.group_only = true;
    proof.loss_free_packets = packets;
    return;
  }
  proof.shortfall =
      packets > 0
          ? "the NICs count no loss, and numbered packets test only its group; let `switch_access` "
            "count its packets, or accept it with `skip_checks: [uplinks.each]`"
          : "the NICs count no loss, and neither the switches' counters nor numbered packets "
            "tested it";
}

Proof ProofOf(const RunKnowledge& run, const Part& part) {
  Proof proof = run.diagnosis.ProofOf(part);
  const LinkId link = run.fabric.LinkOf(part);
  const LinkId carrier =
      proof.group_only && part.kind == Part::Kind::kUplink ? run.fabric.Enclosing(link) : link;
  proof.loss_free_packets = std::min(run.symptoms.LossFreePackets(carrier),
                                     run.symptoms.LossFreePackets(Fabric::Opposite(carrier)));
  if (part.kind == Part::Kind::kPort) {
    const PortFigures& figures = run.ports.of(part.index);
    proof.measured = figures.measured;
    run.gpu_stage.Excuse(part.index, proof);
    if (!proof.measured)
      proof.shortfall = run.is_usable(part.index) ? "no probe with a working partner was run" : "";
    if (figures.reordered && !figures.in_order && proof.shortfall.empty() &&
        run.fabric.spec().qos().lossless()) {
      proof.shortfall =
          "adaptive routing hides loss between leaves, and no working partner is known to share "
          "the leaf";
      proof.stages = 0;
    }
    if (proof.measured && proof.shortfall.empty() && run.losses.IsUnproved(part.index)) {
      proof.shortfall = "the NIC counts no loss, and too few numbered packets crossed without any";
      proof.stages = 0;
    }
    if (const auto seen = run.audit.cnps().find(part.index);
        seen != run.audit.cnps().end() && seen->second.is_lossless == CnpBehaviour::kInDoubt &&
        proof.shortfall.empty()) {
      proof.shortfall = kPfcInDoubt;
      proof.stages = 0;
    }
  } else {
    if (run.counters) AddCountedProof(run, part.index, proof);
    DoubtUncountedLoss(run, link, proof);
    proof.measured = proof.failed || proof.stages != 0;
    if (!proof.measured && proof.shortfall.empty())
      proof.shortfall = "the run ended before its test";
  }
  if (proof.measured && proof.shortfall.empty() &&
      !(part.kind == Part::Kind::kPort && run.faults.IsDead(part.index)))
    proof.Pass(Aspect::kReach);
  return proof;
}

void AddPortProofs(const RunKnowledge& run, Results& results) {
  // Uplinks need only as many ports as it takes to fill them, and a workload tells of its own gaps.
  const bool needs_every_port =
      HasPattern(run.profile, Subject::kPorts) || HasPattern(run.profile, Subject::kPairs);
  const std::map<PortId, Rises>& rises = run.audit.outcome().rises;
  std::vector<Part> blind;
  for (const PortId port : run.scope.AllPorts()) {
    if (!run.scope.IsSubject(port)) continue;
    Proof& proof = results.coverage.parts()[Part::Port(port)] = ProofOf(run, Part::Port(port));
    proof.planned = needs_every_port || proof.measured;
    v1::PortSummary& summary = results.ports[port] = PortSummaryOf(
        run.fabric, port, run.ports.of(port), rises.contains(port) ? &rises.at(port) : nullptr);
    if (const int ms = run.contacts.LongestMs(port); ms != kNone) summary.set_first_contact_ms(ms);
    if (run.scope.IsDue(port) && run.ports.of(port).loss_unknown && !run.losses.CountsNoLoss(port))
      blind.push_back(Part::Port(port));
  }
  if (const std::string note = run.losses.Note(); !note.empty()) results.report.add_notes(note);
  if (!blind.empty())
    results.report.add_notes(
        absl::StrCat("The loss counters of ", Phrases(run.fabric, blind, "and"),
                     " could not be read, so loss shows there only as a low rate."));
  if (const std::vector<Part> bonds = run.diagnosis.bonds().BlindBonds(); !bonds.empty())
    results.report.add_notes(absl::StrCat("No counter shows which member a flow takes at ",
                                          Phrases(run.fabric, bonds, "and"),
                                          ", so those bonds were tested only as a whole."));
}

void AddUplinkProofs(const RunKnowledge& run, Results& results) {
  v1::Report& report = results.report;
  const std::set<UplinkId>& named = run.scope.NamedUplinks(run.fabric);
  if (!HasPattern(run.profile, Subject::kUplinks)) {
    if (named.empty()) return;
    report.mutable_coverage()->mutable_uplinks()->set_left_out(named.size());
    report.add_notes(absl::StrCat("`", run.profile.name(),
                                  "` has no `uplinks` stage, so it does not prove the ",
                                  Count(named.size(), "uplink"), " of these parts."));
    return;
  }
  if (HasUnknownUplinks(run.fabric, run.scope)) {
    constexpr char kReason[] =
        "no cabling file names them. Add `cabling`, or set `topology` to single_switch or direct "
        "if there are none";
    if (run.profile.tolerates_unknowns()) {
      report.add_notes(absl::StrCat("Uplinks were not covered: ", kReason, "."));
    } else {
      report.add_gaps(absl::StrCat("uplinks were not covered: ", kReason));
    }
  }
  const std::vector<UplinkId> in_scope = UplinksInScope(run.fabric, run.scope.WithoutFocus());
  for (const UplinkId uplink : in_scope) {
    if (run.scope.focus() != nullptr && !run.scope.focus()->uplinks.contains(uplink)) continue;
    results.coverage.parts()[Part::Uplink(uplink)] = ProofOf(run, Part::Uplink(uplink));
    v1::UplinkSummary& summary = results.uplinks[uplink] =
        UplinkSummaryOf(run.fabric, uplink, run.ports);
    if (const Proof flows = run.diagnosis.ProofOf(Part::Uplink(uplink));
        !flows.group_only && flows.Passed(Aspect::kRate))
      summary.add_proved_by("pinned_flows");
  }
  for (const UplinkId uplink : named) {
    if (!std::ranges::binary_search(in_scope, uplink))
      results.coverage.parts()[Part::Uplink(uplink)].shortfall =
          "no two ports that were free have a path over it";
  }
  if (run.counters)
    DescribeCounting(run.fabric, *run.counters, run.profile.stages(run.counted_stage).probe(),
                     results);
  if (run.scope.has_parts() || in_scope.size() == run.fabric.uplinks().size()) return;
  report.add_notes(absl::StrCat(
      "Outside this run: ", Count(run.fabric.uplinks().size() - in_scope.size(), "uplink"),
      " that no shortest path between the tested ports crosses."));
  std::set<Part> left_out;
  for (const auto& [port, summary] : results.ports) {
    if (run.fabric.port(port).leaf == kNone) continue;
    for (const LinkId link : run.fabric.node(run.fabric.port(port).leaf).links_out) {
      if (!std::ranges::binary_search(in_scope, run.fabric.PartOf(link).index))
        left_out.insert(run.fabric.PartOf(link));
    }
  }
  if (!left_out.empty())
    report.mutable_coverage()->mutable_uplinks()->set_left_out(left_out.size());
}

void AddChecks(const RunKnowledge& run, bool ended, v1::Report& report) {
  const Audit::Outcome& outcome = run.audit.outcome();
  report.mutable_checks()->Add(outcome.summaries.begin(), outcome.summaries.end());
  for (const std::string& note : outcome.notes) report.add_notes(note);
  for (const std::string& gap : run.switches.Gaps()) report.add_gaps(gap);
  // A run that has not ended is incomplete anyway, and some checks still wait for its end.
  if (!ended) return;
  for (const std::string& unknown : outcome.unknowns) {
    if (run.profile.needs_every_check()) {
      report.add_gaps(absl::StrCat("not checked: ", unknown));
    } else {
      report.add_notes(absl::StrCat("Not checked: ", unknown, "."));
    }
  }
}

void NoteWhatWasLeftOut(const RunKnowledge& run, v1::Report& report) {
  if (run.switches.empty() && NeedsRails(run.profile))
    report.add_notes("railcheck sees the fabric from its hosts: it logs in to no switch.");
  std::vector<std::string> names;
  for (const auto& [pattern, name] : {std::pair(v1::PATTERN_NCCL, "NCCL"),
                                      {v1::PATTERN_NVLINK, "NVLink"},
                                      {v1::PATTERN_STORAGE, "storage"}}) {
    if (std::ranges::count(run.profile.stages(), pattern, &v1::Stage::pattern) == 0)
      names.emplace_back(name);
  }
  if (!NeedsRails(run.profile)) names.emplace_back("the fabric");
  if (!names.empty())
    report.add_notes(absl::StrCat("This run has no stage for: ", absl::StrJoin(names, ", "), "."));
}

void GatherFindings(const RunKnowledge& run, Results& results) {
  const auto passed = [&](const Part& part) {
    if (part.kind == Part::Kind::kUplinkGroup) return false;
    const Proof proof = ProofOf(run, part);
    return part.kind == Part::Kind::kPort ? !proof.failed && proof.IsDecided()
                                          : !proof.group_only && proof.Passed(Aspect::kRate);
  };
  std::vector<Finding>& findings = results.findings;
  std::set<Part> alive;
  for (UplinkId uplink = 0; run.counters && uplink < std::ssize(run.fabric.uplinks()); ++uplink) {
    if (run.counters->losses().WhyUnproved(uplink) == nullptr) alive.insert(Part::Uplink(uplink));
  }
  for (Fault& fault : MergeFaults(run.fabric, run.faults.Current(), passed, std::move(alive))) {
    run.diagnosis.bonds().Narrow(fault);
    run.gpu_paths.Reword(findings.emplace_back(FindingOf(run.fabric, fault)));
  }
  AddMiswiredUplinks(run.fabric, run.paths, findings);
  const auto add = [&](std::vector<Finding> more) {
    std::move(more.begin(), more.end(), std::back_inserter(findings));
  };
  add(run.host_problems.PortFindings([&](PortId port) { return run.ports.of(port).measured; }));
  for (Finding& finding : findings) run.gpu_stage.Reword(finding);
  add(run.host_problems.AgentFindings(/*excuses_absence=*/!run.profile.fails_intermittent()));
  if (run.counters) add(run.counters->losses().Transients(run.profile.fails_intermittent()));
  WorkloadStages::Summary workloads = run.workloads.Summarise();
  add(std::move(workloads.findings));
  // The audit's findings come later, but these account for what their incasts lost.
  std::vector<Finding> known = findings;
  for (const auto& [port, behaviour] : run.audit.cnps()) {
    if (behaviour.is_lossless == CnpBehaviour::kFails)
      known.push_back({.fails = true, .kind = "pfc_off", .suspects = {Part::Port(port)}});
  }
  SymptomLog::Outcome unrepeated = run.symptoms.Conclude(known, run.profile.fails_intermittent(),
                                                         run.audit.outcome().stray_blocks);
  add(std::move(unrepeated.findings));
  AddDefects(run.fabric, run.audit.outcome().results, findings);
  add(run.ports.LatencyOutliers([&](PortId port) {
    const auto proof = results.coverage.parts().find(Part::Port(port));
    return proof != results.coverage.parts().end() && proof->second.IsDecided() &&
           !proof->second.failed;
  }));
  add(run.contacts.Findings([&](PortId port) { return run.faults.IsDead(port); },
                            run.profile.fails_intermittent()));

  for (Finding& finding : findings) {
    if (finding.stage != kNone && !IsWorkload(run.profile.stages(finding.stage).pattern()))
      finding.stage = kNone;
    if (!finding.fails || !IsOnlyOfPartners(run.fabric, run.scope, finding)) continue;
    finding.fails = false;
    absl::StrAppend(&finding.summary, run.scope.has_parts()
                                          ? " (outside the parts that this run judges)"
                                          : " (a borrowed partner, which this run does not judge)");
  }
  std::ranges::stable_sort(findings, [](const Finding& a, const Finding& b) {
    return a.fails != b.fails ? a.fails : a.fails && a.suspects < b.suspects;
  });

  for (const std::string& gap : workloads.gaps) results.report.add_gaps(gap);
  for (v1::WorkloadResult& workload : workloads.results) {
    const int stage = static_cast<int>(workload.stage()) - 1;
    if (const auto loss = unrepeated.losses.find(stage);
        loss != unrepeated.losses.end() && !PatternOf(run.profile.stages(stage)).causes_loss)
      NoteLoss(loss->second.packets, loss->second.is_fault, workload);
    if (std::ranges::any_of(findings, [&](const Finding& finding) {
          return finding.fails && finding.stage == stage;
        }))
      workload.set_status("fail");
    for (auto& [part, proof] : results.coverage.parts())
      proof.stages |= workload.gaps().empty() ? Proof::StageBit(stage) : 0;
    *results.report.add_workloads() = Tidied(std::move(workload));
  }
}

}  // namespace

Results ResultsOf(const RunKnowledge& run, v1::Report heading, const std::string& interruption) {
  Results results{.report = std::move(heading), .coverage = Coverage(run.fabric)};
  v1::Report& report = results.report;
  report.set_fabric(run.fabric.spec().name());
  report.set_judge(kJudgeVersion);
  *report.mutable_hosts() = HostsOf(run.fabric, run.scope);
  if (report.simulated())
    report.add_notes("This run is simulated: no packet was sent, and no figure was measured.");
  if (run.scope.has_parts()) {
    const std::string& borrowed = report.hosts().borrowed();
    report.add_notes(absl::StrCat(
        "This run is only of ", PartListText(run.scope.parts()), ", with ",
        Count(run.scope.NamedUplinks(run.fabric).size(), "uplink"),
        ". Its verdict says nothing of the rest of the fabric",
        borrowed.empty() ? "" : ", nor of the partners that it borrowed: ", borrowed, "."));
  }
  if (!interruption.empty()) report.add_gaps(interruption);

  AddPortProofs(run, results);
  run.pairs.Describe(report);
  if (run.diagnosis.unexamined_pairs() > 0)
    report.add_gaps(
        absl::StrCat("not retested: ", Count(run.diagnosis.unexamined_pairs(), "pair"),
                     " with bad results, beyond the budget; repair the findings and run again"));
  if (run.diagnosis.ran_out_of_rounds())
    report.add_gaps("the retests used up their budget of rounds");
  AddUplinkProofs(run, results);
  DescribeRouting(run.fabric.spec(), report);
  DescribeEce(run.ports.ece(), report);
  AddChecks(run, interruption.empty(), report);
  GatherFindings(run, results);
  for (const std::string& note : run.gpu_stage.Notes(run.fabric, run.scope)) report.add_notes(note);
  for (const std::string& note : run.fabric.cabling_notes()) report.add_notes(note);
  NoteWhatWasLeftOut(run, report);
  results.coverage.NoteRun(report);
  return results;
}

}  // namespace railcheck
