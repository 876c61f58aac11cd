#include "controller/results/judge.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "controller/diagnosis/merge.h"
#include "controller/diagnosis/miswired_uplinks.h"
#include "controller/model/pattern.h"
#include "controller/paths/round_builder.h"
#include "controller/results/counted_uplinks.h"
#include "controller/results/routing_notes.h"
#include "controller/results/summaries.h"
#include "controller/stages/patterns.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

// What the probes of one connection came to, in a screening round.
struct PairOutcome {
  const Observation* worst = nullptr;
  ProbeSet to_repeat;
  ProbeSet without_result;
  v1::Outcome gap = v1::OUTCOME_OK;
  double offered_bps = 0;
};

uint32_t LargestMtu(const v1::Profile& profile) {
  uint32_t mtu = 0;
  for (const v1::Stage& stage : profile.stages()) mtu = std::max(mtu, stage.probe().mtu());
  return mtu;
}

bool IsOnlyOfPartners(const Scope& scope, const Finding& finding) {
  if (!finding.ports.empty())
    return std::ranges::none_of(finding.ports, [&](PortId port) { return scope.IsSubject(port); });
  const std::vector<HostId>& partners = scope.borrowed_hosts();
  return !finding.suspects.empty() && std::ranges::all_of(finding.suspects, [&](const Part& part) {
    return part.kind == Part::Kind::kHost &&
           std::ranges::find(partners, part.index) != partners.end();
  });
}

bool IsWorse(const Grade& a, const Grade& b) {
  if (a.symptom != b.symptom) return a.symptom > b.symptom;
  return a.symptom == Symptom::kSlow && a.figure / a.limit < b.figure / b.limit;
}

}  // namespace

Judge::Judge(const Fabric& fabric, const Scope& scope, const v1::Profile& profile, PathCache& paths,
             uint64_t seed, v1::SwitchReading switches)
    : fabric_(fabric),
      scope_(scope),
      whole_scope_(scope.WithoutFocus()),
      profile_(profile),
      paths_(paths),
      agents_(fabric.hosts().size(), v1::OUTCOME_OK),
      faults_(fabric),
      host_problems_(fabric, faults_),
      ports_(fabric),
      switches_(fabric, std::move(switches)),
      audit_(fabric, scope, ports_, LargestMtu(profile),
             HasPattern(profile, &Pattern::is_disturbed)),
      symptoms_(fabric, paths),
      diagnosis_(
          fabric, scope, paths, faults_, [this](PortId port) { return IsUsable(port); },
          [this](const PairRetest& retest, PairRetestQueue::Ending ending) {
            OnPairRetestEnd(retest, ending);
          },
          seed),
      seed_(seed),
      contacts_(fabric),
      gpu_paths_(fabric, faults_),
      workloads_(fabric, scope, profile) {
  if (switches_.empty()) return;
  audit_.NoteSwitches(switches_);
  NoteUnbalancedUplinks(fabric, switches_, faults_);
  ConvictByState(fabric, switches_, switches_.first(), UplinksInScope(fabric, whole_scope_),
                 LargestMtu(profile), faults_);
}

void Judge::NoteExperiment(const RoundResult& result) {
  contacts_.Fold(result, profile_.stages(0).limits());
  std::vector<Observation> corrupt = Observe(fabric_, paths_, result, /*traced=*/false);
  std::erase_if(corrupt,
                [](const Observation& one) { return one.grade.symptom != Symptom::kCorrupt; });
  symptoms_.Fold(/*stage=*/0, corrupt);
}

void Judge::NoteReread(v1::Reread reread) {
  if (reread.has_switches()) switches_.NoteLast(std::move(*reread.mutable_switches()));
  audit_.NoteReread(reread);
}

void Judge::NoteSwitches(v1::SwitchReading reading) {
  switches_.NoteProblems(reading);
  if (Workload* workload = workloads_.current()) return workload->NoteSwitches(reading);
  if (counters_) counters_->NoteSwitches(std::move(reading));
}

void Judge::NoteSurvey(HostId host, const v1::Surveyed& survey) {
  host_problems_.NoteSurvey(host, survey, LargestMtu(profile_));
  audit_.NoteSurvey(host, survey);
  diagnosis_.bonds().NoteSurvey(host, survey);
}

void Judge::NoteAgent(HostId host, v1::Outcome outcome) {
  agents_[host] = outcome;
  if (outcome != v1::OUTCOME_BUSY) host_problems_.NoteAgent(host, outcome);
}

v1::Outcome Judge::ObstacleOf(PortId port) const {
  const v1::Outcome agent = agents_[fabric_.port(port).host];
  if (agent != v1::OUTCOME_OK) return agent;
  const bool dead = host_problems_.ObstacleOf(port) != v1::OUTCOME_OK || faults_.IsDead(port);
  return dead ? v1::OUTCOME_LEFT_OUT : v1::OUTCOME_OK;
}

bool Judge::IsUsable(PortId port) const {
  return scope_.Includes(port) && ObstacleOf(port) == v1::OUTCOME_OK &&
         (!host_problems_.HasProblem(port) || ports_.of(port).measured);
}

bool Judge::IsSound(LinkId link) const {
  if (faults_.IsConvicted(link)) return false;
  return fabric_.KindOf(link) != LinkKind::kPort || IsUsable(fabric_.PartOf(link).index);
}

void Judge::BeginStage(int index, const Schedule& schedule) {
  stage_ = &profile_.stages(index);
  pairs_.Plan(schedule);
  // A host that is away then has no first survey, or no pairs planned that could be made up.
  if (index == stages_begun_ && (index == 0 || pattern().subject == Subject::kPorts))
    host_problems_.WriteOffAbsentAgents();
  stages_begun_ = std::max(stages_begun_, index + 1);
  diagnosis_.BeginStage(index, *stage_, pattern().subject, ProbesOf(*stage_));
  gpu_paths_.BeginStage(*stage_);
  if (counted_stage_ == kNone && pattern().subject == Subject::kUplinks && !switches_.empty())
    counted_stage_ = index;
  localising_ = pattern().subject != Subject::kWhole;
  if (localising_) return;
  // A reseated cable can look good for a moment, so in the soak of a repair every dip fails.
  const bool focused = stage_->extent() == v1::Stage::EXTENT_FOCUSED;
  workloads_.Begin(index,
                   {fabric_, focused ? scope_ : whole_scope_, *stage_, paths_, faults_,
                    [this](LinkId link) { return IsSound(link); },
                    [this](PortId port) { return FailsQos(port); },
                    [this](HostId host) {
                      return agents_[host] == v1::OUTCOME_OK ? audit_.SurveyOf(host) : nullptr;
                    },
                    profile_.fails_intermittent() || focused, Mix(seed_, index), &switches_});
}

std::vector<PairCoverage::MakeUps> Judge::TakeMakeUps(int stage) {
  return pairs_.TakeMakeUps(
      stage, [this](PortId port) { return AgentOf(fabric_.port(port).host) == v1::OUTCOME_OK; });
}

bool Judge::FailsQos(PortId port) const {
  for (const CheckResult& result : audit_.outcome().results) {
    if (!absl::StartsWith(result.check->name, "qos.")) continue;
    for (const Defect& defect : result.defects) {
      if (defect.fails && std::ranges::any_of(defect.parts, [&](const Part& part) {
            return part.kind == Part::Kind::kPort && part.index == port;
          }))
        return true;
    }
  }
  return false;
}

// A workload's checks of pairs are like retests, which coverage leaves out.
bool Judge::CountsPairs() const {
  return pattern().subject != Subject::kWhole || pattern().checks_count;
}

void Judge::NoteReadings(const v1::Readings& readings) {
  if (Workload* workload = workloads_.current()) workload->NoteReadings(readings);
}

void Judge::Fold(const RoundResult& result) {
  ++rounds_;
  const Round& round = result.round;
  if (workloads_.current() != nullptr && (round.workload || round.checks_pairs))
    workloads_.Fold(result);
  if (round.workload && (pattern().tests_frontend || pattern().expects_silence)) return;

  ports_.Fold(result, *stage_);
  contacts_.Fold(result, stage_->limits());
  for (int i = 0; i < std::ssize(result.measurements); ++i) {
    if (IsSetUpProblem(result.measurements[i].outcome))
      host_problems_.NoteFlow(round.ConnectionOf(round.flows[i]), result.measurements[i],
                              result.DetailOf(i));
  }
  const std::vector<Observation> observations =
      Observe(fabric_, paths_, result, /*traced=*/round.retest || pattern().schedule == nullptr);
  symptoms_.Fold(round.stage, observations);
  if (round.workload) {
    if (counters_ && counters_->is_loading()) {
      counters_->Fold(result);
    } else if (workloads_.current() == nullptr) {
      gpu_paths_.Fold(result);
    }
    return;
  }
  ports_.FoldUplinks(observations);
  localising_ |= round.checks_pairs;
  if (round.retest) return diagnosis_.FoldRetest(result, observations);
  diagnosis_.Screen(observations);
  ScreenPairs(result, observations);
}

void Judge::ScreenPairs(const RoundResult& result, const std::vector<Observation>& observations) {
  const Round& round = result.round;
  std::vector<PairOutcome> outcomes(round.connections.size());
  for (const Observation& observation : observations) {
    const Flow& flow = observation.flow;
    if (observation.grade.symptom == Symptom::kNone ||
        faults_.Explain(observation.route, flow.probe))
      continue;
    PairOutcome& outcome = outcomes[flow.connection];
    outcome.to_repeat.Add(flow.probe);
    if (outcome.worst == nullptr || IsWorse(observation.grade, outcome.worst->grade))
      outcome.worst = &observation;
    if (observation.grade.symptom == Symptom::kSlow && (flow.shared || flow.duplex) &&
        CountsPairs()) {
      pairs_.SlowAndShared(round.ConnectionOf(flow), flow.probe);
    }
  }
  std::vector<bool> failed(round.connections.size());
  for (size_t i = 0; i < round.flows.size(); ++i) {
    const Flow& flow = round.flows[i];
    const v1::Outcome ending = result.measurements[i].outcome;
    PairOutcome& outcome = outcomes[flow.connection];
    outcome.offered_bps = std::max(outcome.offered_bps, flow.offered_bps);
    if (WasMeasured(ending) && ending != v1::OUTCOME_OK) failed[flow.connection] = true;
    if (ending == v1::OUTCOME_SKIPPED) outcome.to_repeat.Add(flow.probe);
    // A probe that was skipped after a failure of the pair is part of that failure.
    const bool accounted =
        WasMeasured(ending) || (ending == v1::OUTCOME_SKIPPED && failed[flow.connection]);
    if (accounted) continue;
    outcome.without_result.Add(flow.probe);
    if (outcome.gap == v1::OUTCOME_OK || outcome.gap == v1::OUTCOME_SKIPPED) outcome.gap = ending;
  }
  PairCoverage::MakeUps owed;
  for (size_t i = 0; i < outcomes.size(); ++i) {
    const Connection& connection = round.connections[i];
    const PairOutcome& outcome = outcomes[i];
    if (pattern().schedule != nullptr) {
      const bool is_owed = MayBeMadeUp(outcome.gap);
      pairs_.Screened(connection, is_owed ? v1::OUTCOME_OK : outcome.gap);
      pairs_.Settle(round.stage, connection);
      if (is_owed) owed.push_back({{connection.src, connection.dst}, outcome.without_result});
    } else if (CountsPairs() &&
               !(pattern().subject == Subject::kUplinks && MayBeMadeUp(outcome.gap))) {
      // That stage owes links and not pairs, and the diagnosis tests those that were missed.
      pairs_.Plan(connection);
      pairs_.Screened(connection, outcome.gap);
    }
    const bool missing = outcome.gap == v1::OUTCOME_SKIPPED;
    if (outcome.worst == nullptr && !missing) continue;
    if (!missing && !diagnosis_.retests().Wants(*outcome.worst)) continue;
    diagnosis_.retests().Add({.connection = connection,
                              .probes = outcome.to_repeat,
                              .offered_bps = outcome.offered_bps,
                              .first = outcome.worst ? *outcome.worst
                                                     : Observation{{.probe = v1::PROBE_WRITE_BW},
                                                                   paths_.RouteOf(connection)},
                              .missing = missing});
  }
  pairs_.Postpone(round.stage, std::move(owed));
}

void Judge::OnPairRetestEnd(const PairRetest& retest, PairRetestQueue::Ending ending) {
  const Observation& first = retest.first;
  if (ending == PairRetestQueue::Ending::kDropped) {
    // A bad result that could not be repeated must not stand as a pass.
    if (first.grade.symptom > Symptom::kSlow && CountsPairs())
      pairs_.Screened(retest.connection, v1::OUTCOME_LEFT_OUT);
    return;
  }
  if (retest.missing) pairs_.MadeUp(retest.connection);
  for (const v1::Probe probe : {v1::PROBE_WRITE_BW, v1::PROBE_READ_BW}) {
    if (retest.probes.Has(probe)) pairs_.RateJudged(retest.connection, probe);
  }
  if (ending == PairRetestQueue::Ending::kCharged || first.grade.symptom == Symptom::kNone) return;
  const Symptom symptom = first.grade.symptom;
  const bool own_congestion =
      (first.flow.hurried && (symptom == Symptom::kUnreachable || symptom == Symptom::kDelay)) ||
      first.flow.shared || (first.flow.duplex && symptom == Symptom::kSlow);
  if (symptom == Symptom::kNeighbour && contacts_.WasOneWay(retest.connection)) return;
  if (!own_congestion && !SymptomLog::KeepsByItself(first.grade)) symptoms_.AddTransient(first);
}

// After the flows have proved what they can.
Step Judge::NextCounting() {
  if (counted_stage_ == kNone || stage_ != &profile_.stages(counted_stage_)) return {};
  if (!counters_) {
    std::set<UplinkId> unpinned;
    for (const UplinkId uplink : UplinksInScope(fabric_, scope_)) {
      if (diagnosis_.ProofOf(Part::Uplink(uplink)).group_only) unpinned.insert(uplink);
    }
    counters_.emplace(CounterTest::Context{fabric_, scope_, *stage_, paths_, switches_, faults_,
                                           [this](LinkId link) { return IsSound(link); },
                                           Mix(seed_, ~counted_stage_)},
                      std::move(unpinned));
  }
  return counters_->Next();
}

Step Judge::NextRetest() {
  if (localising_) {
    Step step = diagnosis_.Next();
    localising_ = retesting_ = !step.finished();
    if (localising_) return step;
  }
  if (workloads_.current() != nullptr) {
    if (Step step = workloads_.Next(); !step.finished()) return step;
  }
  if (Step step = NextCounting(); !step.finished()) return step;
  Step step{.round = gpu_paths_.Next([this](PortId port) { return IsUsable(port); }, seed_)};
  if (step.finished()) pairs_.EndStage();
  return step;
}

double Judge::WorkloadShareDone() const {
  return workloads_.current() == nullptr ? 0 : workloads_.current()->ShareDone();
}

Proof Judge::ProofOf(const Part& part) const {
  Proof proof = diagnosis_.ProofOf(part);
  const LinkId link = fabric_.LinkOf(part);
  const LinkId carrier =
      proof.group_only && part.kind == Part::Kind::kUplink ? fabric_.Enclosing(link) : link;
  proof.loss_free_packets = std::min(symptoms_.LossFreePackets(carrier),
                                     symptoms_.LossFreePackets(Fabric::Opposite(carrier)));
  if (part.kind == Part::Kind::kPort) {
    const PortFigures& figures = ports_.of(part.index);
    proof.measured = figures.measured;
    if (!proof.measured)
      proof.shortfall = IsUsable(part.index) ? "no probe with a working partner was run" : "";
    if (figures.reordered && !figures.in_order && proof.shortfall.empty() &&
        fabric_.spec().qos().lossless()) {
      proof.shortfall =
          "adaptive routing hides loss between leaves, and no working partner is known to share "
          "the leaf";
      proof.stages = 0;
    }
  } else {
    if (counters_) AddCountedProof(fabric_, *counters_, faults_, part.index, counted_stage_, proof);
    proof.measured = proof.failed || proof.stages != 0;
    if (!proof.measured && proof.shortfall.empty())
      proof.shortfall = "the run ended before its test";
  }
  if (proof.measured && proof.shortfall.empty() &&
      !(part.kind == Part::Kind::kPort && faults_.IsDead(part.index)))
    proof.Pass(Aspect::kReach);
  return proof;
}

void Judge::AddPorts(Results& results) const {
  // Uplinks need only as many ports as it takes to fill them, and a workload tells of its own gaps.
  const bool needs_every_port =
      HasPattern(profile_, Subject::kPorts) || HasPattern(profile_, Subject::kPairs);
  const std::map<PortId, Rises>& rises = audit_.outcome().rises;
  std::vector<Part> blind;
  for (const PortId port : scope_.AllPorts()) {
    if (!scope_.IsSubject(port)) continue;
    Proof& proof = results.coverage.parts()[Part::Port(port)] = ProofOf(Part::Port(port));
    proof.planned = needs_every_port || proof.measured;
    v1::PortSummary& summary = results.ports[port] = PortSummaryOf(
        fabric_, port, ports_.of(port), rises.contains(port) ? &rises.at(port) : nullptr);
    if (const int ms = contacts_.LongestMs(port); ms != kNone) summary.set_first_contact_ms(ms);
    if (scope_.IsDue(port) && ports_.of(port).loss_unknown) blind.push_back(Part::Port(port));
  }
  if (!blind.empty())
    results.report.add_notes(
        absl::StrCat("The loss counters of ", Phrases(fabric_, blind, "and"),
                     " could not be read, so loss shows there only as a low rate."));
  if (const std::vector<Part> bonds = diagnosis_.bonds().BlindBonds(); !bonds.empty())
    results.report.add_notes(absl::StrCat("No counter shows which member a flow takes at ",
                                          Phrases(fabric_, bonds, "and"),
                                          ", so those bonds were tested only as a whole."));
}

void Judge::AddUplinks(Results& results) const {
  if (!HasPattern(profile_, Subject::kUplinks)) return;
  v1::Report& report = results.report;
  if (HasUnknownUplinks(fabric_, scope_)) {
    constexpr char kReason[] =
        "no cabling file names them. Add `cabling`, or set `topology` to single_switch or direct "
        "if there are none";
    if (profile_.tolerates_unknowns()) {
      report.add_notes(absl::StrCat("Uplinks were not covered: ", kReason, "."));
    } else {
      report.add_gaps(absl::StrCat("uplinks were not covered: ", kReason));
    }
  }
  const std::vector<UplinkId> in_scope = UplinksInScope(fabric_, whole_scope_);
  for (const UplinkId uplink : in_scope) {
    if (scope_.focus() != nullptr && !scope_.focus()->uplinks.contains(uplink)) continue;
    results.coverage.parts()[Part::Uplink(uplink)] = ProofOf(Part::Uplink(uplink));
    v1::UplinkSummary& summary = results.uplinks[uplink] = UplinkSummaryOf(fabric_, uplink, ports_);
    if (const Proof flows = diagnosis_.ProofOf(Part::Uplink(uplink));
        !flows.group_only && flows.Passed(Aspect::kRate))
      summary.add_proved_by("pinned_flows");
  }
  if (counters_)
    DescribeCounting(fabric_, *counters_, profile_.stages(counted_stage_).probe(), results);
  if (in_scope.size() == fabric_.uplinks().size()) return;
  report.add_notes(absl::StrCat(
      "Outside this run: ", Count(fabric_.uplinks().size() - in_scope.size(), "uplink"),
      " that no shortest path between the tested ports crosses."));
  std::set<Part> left_out;
  for (const auto& [port, summary] : results.ports) {
    if (fabric_.port(port).leaf == kNone) continue;
    for (const LinkId link : fabric_.node(fabric_.port(port).leaf).links_out) {
      if (!std::ranges::binary_search(in_scope, fabric_.PartOf(link).index))
        left_out.insert(fabric_.PartOf(link));
    }
  }
  if (!left_out.empty())
    report.mutable_coverage()->mutable_uplinks()->set_left_out(left_out.size());
}

void Judge::AddChecks(bool ended, v1::Report& report) const {
  const Audit::Outcome& outcome = audit_.outcome();
  report.mutable_checks()->Add(outcome.summaries.begin(), outcome.summaries.end());
  for (const std::string& note : outcome.notes) report.add_notes(note);
  for (const std::string& gap : switches_.Gaps()) report.add_gaps(gap);
  // A run that has not ended is incomplete anyway, and some checks still wait for its end.
  if (!ended) return;
  for (const std::string& unknown : outcome.unknowns) {
    if (profile_.needs_every_check()) {
      report.add_gaps(absl::StrCat("not checked: ", unknown));
    } else {
      report.add_notes(absl::StrCat("Not checked: ", unknown, "."));
    }
  }
}

void Judge::AddFindings(Results& results) const {
  const auto passed = [&](const Part& part) {
    if (part.kind == Part::Kind::kUplinkGroup) return false;
    const Proof proof = ProofOf(part);
    return part.kind == Part::Kind::kPort ? !proof.failed && proof.IsDecided()
                                          : !proof.group_only && proof.Passed(Aspect::kRate);
  };
  std::vector<Finding>& findings = results.findings;
  for (Fault& fault : MergeFaults(fabric_, faults_.Current(), passed)) {
    diagnosis_.bonds().Narrow(fault);
    gpu_paths_.Reword(findings.emplace_back(FindingOf(fabric_, fault)));
  }
  AddMiswiredUplinks(fabric_, paths_, findings);
  const auto add = [&](std::vector<Finding> more) {
    std::move(more.begin(), more.end(), std::back_inserter(findings));
  };
  add(host_problems_.PortFindings([&](PortId port) { return ports_.of(port).measured; }));
  add(host_problems_.AgentFindings(/*excuses_absence=*/!profile_.fails_intermittent()));
  if (counters_) add(counters_->losses().Transients(profile_.fails_intermittent()));
  WorkloadStages::Summary workloads = workloads_.Summarise();
  add(std::move(workloads.findings));
  SymptomLog::Outcome unrepeated = symptoms_.Conclude(findings, profile_.fails_intermittent());
  add(std::move(unrepeated.findings));
  AddDefects(fabric_, audit_.outcome().results, findings);
  add(ports_.LatencyOutliers([&](PortId port) {
    const auto proof = results.coverage.parts().find(Part::Port(port));
    return proof != results.coverage.parts().end() && proof->second.IsDecided() &&
           !proof->second.failed;
  }));
  add(contacts_.Findings([&](PortId port) { return faults_.IsDead(port); },
                         profile_.fails_intermittent()));

  for (Finding& finding : findings) {
    if (finding.stage != kNone && !IsWorkload(profile_.stages(finding.stage).pattern()))
      finding.stage = kNone;
    if (!finding.fails || !IsOnlyOfPartners(scope_, finding)) continue;
    finding.fails = false;
    absl::StrAppend(&finding.summary, " (a borrowed partner, which this run does not judge)");
  }
  std::ranges::stable_sort(findings, [](const Finding& a, const Finding& b) {
    return a.fails != b.fails ? a.fails : a.fails && a.suspects < b.suspects;
  });

  for (const std::string& gap : workloads.gaps) results.report.add_gaps(gap);
  for (v1::WorkloadResult& workload : workloads.results) {
    const int stage = static_cast<int>(workload.stage()) - 1;
    if (const auto loss = unrepeated.losses.find(stage);
        loss != unrepeated.losses.end() && !PatternOf(profile_.stages(stage)).causes_loss)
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

Results Judge::Assess(v1::Report heading, const std::string& interruption) const {
  Results results{.report = std::move(heading), .coverage = Coverage(fabric_)};
  v1::Report& report = results.report;
  report.set_fabric(fabric_.spec().name());
  report.set_judge(kJudgeVersion);
  report.set_rounds(rounds_);
  *report.mutable_hosts() = HostsOf(fabric_, scope_);
  if (report.simulated())
    report.add_notes("This run is simulated: no packet was sent, and no figure was measured.");
  if (!interruption.empty()) report.add_gaps(interruption);

  AddPorts(results);
  pairs_.Describe(report);
  if (diagnosis_.unexamined_pairs() > 0)
    report.add_gaps(
        absl::StrCat("not retested: ", Count(diagnosis_.unexamined_pairs(), "pair"),
                     " with bad results, beyond the budget; repair the findings and run again"));
  if (diagnosis_.ran_out_of_rounds()) report.add_gaps("the retests used up their budget of rounds");
  AddUplinks(results);
  DescribeRouting(fabric_.spec(), report);
  AddChecks(interruption.empty(), report);
  AddFindings(results);
  for (const std::string& note : fabric_.cabling_notes()) report.add_notes(note);
  report.add_notes(switches_.empty() ? "railcheck sees the fabric from its hosts: it logs in to no "
                                       "switch, and does not test NVLink or storage."
                                     : "railcheck does not test NVLink or storage.");
  results.coverage.NoteRun(report);
  return results;
}

}  // namespace railcheck
