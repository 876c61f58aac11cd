#include "controller/results/judge.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "controller/model/pattern.h"
#include "controller/paths/round_builder.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

uint32_t LargestMtu(const v1::Profile& profile) {
  uint32_t mtu = 0;
  for (const v1::Stage& stage : profile.stages()) mtu = std::max(mtu, stage.probe().mtu());
  return mtu;
}

bool IsOfLinks(const v1::Stage& stage) {
  const Subject subject = PatternOf(stage).subject;
  return (subject == Subject::kPorts || subject == Subject::kUplinks) &&
         stage.extent() != v1::Stage::EXTENT_CARRIED;
}

bool TestsLinks(const v1::Profile& profile) {
  return std::ranges::any_of(profile.stages(), IsOfLinks);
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
          fabric, scope, paths, faults_,
          [this](PortId port) { return IsUsable(port) && !IsLeftOut(port); },
          [this](const PairRetest& retest, PairRetestQueue::Ending ending) {
            OnPairRetestEnd(retest, ending);
          },
          seed),
      screen_(fabric, paths, faults_, pairs_, diagnosis_.retests()),
      seed_(seed),
      contacts_(fabric),
      gpu_paths_(fabric, faults_),
      workloads_(fabric, scope, profile),
      losses_(
          fabric, scope, faults_, [this](PortId port) { return IsUsable(port); }, seed) {
  if (!NeedsRails(profile)) audit_.CheckNothing();
  if (switches_.empty()) return;
  audit_.NoteSwitches(switches_);
  NoteUnbalancedUplinks(fabric, switches_, faults_);
  ConvictByState(fabric, switches_, switches_.first(), UplinksInScope(fabric, whole_scope_),
                 LargestMtu(profile), faults_);
}

void Judge::NoteExperiment(const RoundResult& result) {
  contacts_.Fold(result, profile_.stages(0).limits());
  std::vector<Observation> corrupt;
  Observe(fabric_, paths_, result, /*traced=*/false, corrupt);
  std::erase_if(corrupt,
                [](const Observation& one) { return one.grade.symptom != Symptom::kCorrupt; });
  symptoms_.Fold(/*stage=*/0, corrupt);
}

void Judge::NoteReread(v1::Reread reread) {
  if (reread.has_switches()) switches_.NoteLast(std::move(*reread.mutable_switches()));
  const double seconds = reread.seconds();
  audit_.NoteReread(std::move(reread));
  const std::set<PortId>& ports = audit_.outcome().to_reload;
  if (ports.empty()) return;
  std::vector<PortId> partners = scope_.AllPorts();
  std::erase_if(partners, [this](PortId port) { return !IsSound(Fabric::Sending(port)); });
  ReloadTest reload(fabric_, ports, partners, seconds, Mix(seed_, profile_.stages_size()));
  if (reload.has_rounds()) reload_.emplace(std::move(reload));
}

Step Judge::NextReload() {
  if (!reload_) return {};
  Step step = reload_->Next();
  if (step.finished()) {
    audit_.NoteReloads(reload_->reloads());
    reload_.reset();
  }
  return step;
}

void Judge::NoteSwitches(v1::SwitchReading reading) {
  switches_.NoteProblems(reading);
  if (Workload* workload = workloads_.current()) return workload->NoteSwitches(reading);
  if (counters_) counters_->NoteSwitches(std::move(reading));
}

void Judge::NoteSurvey(HostId host, v1::Surveyed survey) {
  host_problems_.NoteSurvey(host, survey, LargestMtu(profile_));
  diagnosis_.bonds().NoteSurvey(host, survey);
  if (TestsLinks(profile_)) losses_.NoteSurvey(host, survey);
  audit_.NoteSurvey(host, std::move(survey));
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

GpuStage Judge::GpuStageOf(int index) const {
  return {fabric_, scope_, profile_, index, audit_, [this](PortId port) { return IsUsable(port); }};
}

bool Judge::IsLeftOut(PortId port) const {
  return stage_ != nullptr && stage_->gpu_hosts() != v1::Stage::GPU_HOSTS_ALL &&
         gpu_stage_.LeavesOut(port);
}

void Judge::BeginStage(int index, const Schedule& schedule) {
  stage_ = &profile_.stages(index);
  pairs_.Plan(schedule);
  // A host that is away then has no first survey, or no pairs planned that could be made up.
  if (index == stages_begun_ && (index == 0 || pattern().subject == Subject::kPorts))
    host_problems_.WriteOffAbsentAgents();
  stages_begun_ = std::max(stages_begun_, index + 1);
  if (stage_->gpu_hosts() != v1::Stage::GPU_HOSTS_ALL) gpu_stage_ = GpuStageOf(index);
  diagnosis_.BeginStage(index, *stage_, pattern().subject, ProbesOf(*stage_),
                        [this](PortId port) { return IsLeftOut(port); });
  gpu_paths_.BeginStage(*stage_);
  if (counted_stage_ == kNone && pattern().subject == Subject::kUplinks && !switches_.empty())
    counted_stage_ = index;
  screen_.BeginStage(pattern(), MatrixStyle::Of(ProvesEachUplinkBefore(index), schedule.rounds));
  if (pattern().subject == Subject::kPairs && screen_.style().spreads && schedule.rounds > 0)
    load_.emplace(ContextOf(index), schedule);
  localising_ = pattern().subject != Subject::kWhole;
  if (!localising_) workloads_.Begin(index, ContextOf(index));
}

// Or else adaptive routing leaves a matrix no better way to show a weak one.
bool Judge::ProvesEachUplinkBefore(int stage) const {
  const auto is_of_uplinks = [](const v1::Stage& one) {
    return PatternOf(one).subject == Subject::kUplinks;
  };
  return !fabric_.uplinks().empty() &&
         std::any_of(profile_.stages().begin(), profile_.stages().begin() + stage, is_of_uplinks) &&
         (!switches_.empty() || fabric_.spec().adaptive_routing() ||
          !diagnosis_.TestsMostAsGroups());
}

WorkloadContext Judge::ContextOf(int index) {
  // A reseated cable can look good for a moment, so in the soak of a repair every dip fails.
  const bool focused = stage_->extent() == v1::Stage::EXTENT_FOCUSED;
  WorkloadContext context{fabric_,
                          focused ? scope_ : whole_scope_,
                          *stage_,
                          paths_,
                          faults_,
                          [this](LinkId link) { return IsSound(link); },
                          [this](PortId port) { return FailsQos(port); },
                          [this](HostId host) {
                            return agents_[host] == v1::OUTCOME_OK ? audit_.SurveyOf(host)
                                                                   : nullptr;
                          },
                          profile_.fails_intermittent() || focused,
                          Mix(seed_, index),
                          &switches_};
  context.note_cnps = [this](const CnpBehaviours& cnps) { audit_.NoteCnps(cnps); };
  context.fails_check = [this](HostId host, absl::string_view check) {
    return FailsCheck(host, check);
  };
  context.has_setup_problem = [this](PortId port) { return host_problems_.HasProblem(port); };
  for (const v1::Waiver& waiver : profile_.waivers()) {
    if (const std::optional<Part> part = FindPart(fabric_, waiver.part()))
      context.with_waivers.insert(HostOf(fabric_, *part));
  }
  return context;
}

std::vector<PairCoverage::MakeUps> Judge::TakeMakeUps(int stage) {
  return screen_.TakeMakeUps(stage, PatternOf(profile_.stages(stage)).subject, [this](PortId port) {
    return AgentOf(fabric_.port(port).host) == v1::OUTCOME_OK;
  });
}

bool Judge::FailsQos(PortId port) const {
  if (audit_.outcome().partners_failing_qos.contains(Part::Port(port))) return true;
  for (const CheckResult& result : audit_.outcome().results) {
    if (!absl::StartsWith(result.check->name, "qos.")) continue;
    for (const Observation& defect : result.defects) {
      if (defect.fails && std::ranges::any_of(defect.parts, [&](const Part& part) {
            return part.kind == Part::Kind::kPort && part.index == port;
          }))
        return true;
    }
  }
  return false;
}

bool Judge::FailsCheck(HostId host, absl::string_view check) const {
  const auto is_of_host = [&](const Part& part) { return HostOf(fabric_, part) == host; };
  return std::ranges::any_of(audit_.outcome().results, [&](const CheckResult& result) {
    return result.check->name == check &&
           std::ranges::any_of(result.defects, [&](const Observation& defect) {
             return defect.fails && std::ranges::any_of(defect.parts, is_of_host);
           });
  });
}

void Judge::NoteHostTests(const v1::HostTestResults& results) {
  ++rounds_;
  if (Workload* workload = workloads_.current()) workload->NoteHostTests(results);
}

void Judge::NoteReadings(const v1::Readings& readings) {
  if (reload_) return reload_->NoteReadings(readings);
  if (Workload* workload = workloads_.current()) workload->NoteReadings(readings);
}

void Judge::Fold(const RoundResult& result) {
  ++rounds_;
  if (reload_) {
    NoteExperiment(result);
    return reload_->Fold(result);
  }
  const Round& round = result.round;
  if (workloads_.current() != nullptr && (round.workload || round.checks_pairs))
    workloads_.Fold(result);
  if (round.workload && (pattern().tests_frontend || pattern().expects_silence)) return;

  ports_.Fold(result, *stage_);
  contacts_.Fold(result, stage_->limits());
  for (int i = 0; i < std::ssize(result.measurements); ++i) {
    // A port that cannot send numbered packets is still fit for the other probes.
    if (IsSetUpProblem(result.measurements[i].outcome) && !round.CountsLoss(round.flows[i]))
      host_problems_.NoteFlow(round.ConnectionOf(round.flows[i]), result.measurements[i],
                              result.DetailOf(i));
  }
  Observe(fabric_, paths_, result, /*traced=*/PinsPaths(*stage_, round), observations_);
  const std::vector<Observation>& observations = observations_;
  symptoms_.Fold(round.stage, observations);
  if (load_) load_->Fold(result, observations);
  if (round.workload) {
    if (load_) {
      localising_ |= screen_.FoldLoad(result, observations);
    } else if (losses_.is_running()) {
      losses_.Fold(observations);
    } else if (counters_ && counters_->is_loading()) {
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
  screen_.Fold(result, observations);
}

void Judge::OnPairRetestEnd(const PairRetest& retest, PairRetestQueue::Ending ending) {
  const Observation& first = retest.first;
  if (ending == PairRetestQueue::Ending::kDropped) {
    // A bad result that could not be repeated must not stand as a pass.
    if (first.grade.symptom > Symptom::kSlow && screen_.CountsPairs())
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
                                           Mix(seed_, ~counted_stage_), losses_.has_subjects()},
                      std::move(unpinned));
  }
  return counters_->Next();
}

bool Judge::AwaitsCounting() const {
  if (counted_stage_ != kNone || switches_.empty() || UplinksInScope(fabric_, scope_).empty())
    return false;
  return std::ranges::any_of(profile_.stages(), [](const v1::Stage& stage) {
    return IsOfLinks(stage) && PatternOf(stage).subject == Subject::kUplinks;
  });
}

// After the switches' counters, which tell a lossy uplink from its group.
Step Judge::NextLossTest() {
  if (!losses_.has_subjects() || !IsOfLinks(*stage_) || AwaitsCounting()) return {};
  const auto is_uncounted = [&](UplinkId uplink) {
    return !faults_.IsConvicted(fabric_.Upward(uplink)) &&
           (!counters_ || counters_->losses().WhyUnproved(uplink) != nullptr);
  };
  return losses_.Next(/*across=*/HasPattern(profile_, Subject::kUplinks) &&
                      std::ranges::any_of(UplinksInScope(fabric_, scope_), is_uncounted));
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
  if (load_) {
    if (Step step = load_->Next(); !step.finished()) return step;
    load_.reset();
  }
  if (Step step = NextCounting(); !step.finished()) return step;
  if (counters_ && counters_->TakeConvicted() && diagnosis_.AwaitsTiming()) {
    // A partner that has lost its link to a spine has not timed the others' links to it.
    localising_ = true;
    return NextRetest();
  }
  if (Step step = NextLossTest(); !step.finished()) return step;
  Step step{.round = gpu_paths_.Next([this](PortId port) { return IsUsable(port); }, seed_)};
  if (step.finished()) pairs_.EndStage();
  return step;
}

double Judge::WorkloadShareDone() const {
  return workloads_.current() == nullptr ? 0 : workloads_.current()->ShareDone();
}

Results Judge::Assess(v1::Report heading, const std::string& interruption) const {
  heading.set_rounds(rounds_);
  return ResultsOf(
      {fabric_,   scope_,         profile_,       paths_,
       faults_,   host_problems_, ports_,         switches_,
       audit_,    pairs_,         symptoms_,      diagnosis_,
       contacts_, gpu_paths_,     gpu_stage_,     workloads_,
       counters_, losses_,        counted_stage_, [this](PortId port) { return IsUsable(port); }},
      std::move(heading), interruption);
}

}  // namespace railcheck
