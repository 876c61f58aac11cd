#include "controller/diagnosis/diagnosis.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/units.h"
#include "controller/paths/round_builder.h"

namespace railcheck {
namespace {

// Retest rounds after one stage. Without cabling they run one pair at a time, and need this many.
constexpr int kMostRounds = 1024;

bool JudgeAlike(const v1::Stage& a, const v1::Stage& b) {
  return a.probe().SerializeAsString() == b.probe().SerializeAsString() &&
         a.limits().SerializeAsString() == b.limits().SerializeAsString();
}

}  // namespace

Diagnosis::Diagnosis(const Fabric& fabric, const Scope& scope, PathCache& paths, Faults& faults,
                     std::function<bool(PortId)> usable, PairRetestQueue::Listener on_end,
                     uint64_t seed)
    : fabric_(fabric),
      scope_(scope),
      paths_(paths),
      faults_(faults),
      usable_(std::move(usable)),
      evidence_(fabric),
      isolator_(fabric, paths, evidence_, faults),
      planner_(fabric, paths, evidence_, isolator_, faults, seed),
      retests_(fabric, paths, isolator_, faults, std::move(on_end)),
      bonds_(fabric, faults, seed),
      second_faults_(fabric, paths, faults, seed),
      late_groups_(fabric, paths, faults, seed),
      late_spines_(fabric, paths, faults, seed) {}

void Diagnosis::BeginStage(int index, const v1::Stage& stage, Subject subject, ProbeSet probes,
                           const std::function<bool(PortId)>& left_out) {
  const auto alike = std::ranges::find_if(
      settings_, [&](const Settings& known) { return JudgeAlike(*known.stage, stage); });
  const size_t next = alike - settings_.begin();
  if (alike == settings_.end()) settings_.push_back({&stage, Evidence(fabric_)});
  std::swap(evidence_, settings_[current_].evidence);
  current_ = next;
  std::swap(evidence_, settings_[current_].evidence);
  stage_ = &stage;
  subject_ = subject;
  probes_ = probes;

  std::set<Part> parts;
  for (const PortId port : scope_.AllPorts()) {
    if (!scope_.IsDue(port) || left_out(port)) continue;
    if (subject == Subject::kPorts) parts.insert(Part::Port(port));
    if (subject != Subject::kWhole) bonds_.Ask(port);
  }
  if (subject == Subject::kUplinks) {
    for (const UplinkId uplink : UplinksInScope(fabric_, scope_))
      parts.insert(Part::Uplink(uplink));
    groups_.clear();
  }
  for (const Part& part : parts) {
    Ask(fabric_.LinkOf(part));
    Ask(Fabric::Opposite(fabric_.LinkOf(part)));
  }
  demanded_.insert(parts.begin(), parts.end());
  demands_.push_back({index, current_, std::move(parts)});
}

// At its own rate: a slower partner must not let it pass below that.
void Diagnosis::Ask(LinkId link) {
  for (const v1::Probe probe : kProbes) {
    if (probes_.Has(probe)) evidence_.Ask(link, {probe, fabric_.RateOf(link)});
  }
}

void Diagnosis::TestAsGroup(LinkId link) {
  evidence_.Excuse(link);
  grouped_.insert(link);
  const LinkId group = fabric_.Enclosing(link);
  if (fabric_.KindOf(group) != LinkKind::kGroup || !groups_.insert(group).second) return;
  Ask(group);
  evidence_.AskManyPaths(
      group, kProbesOfAGroupedLink * fabric_.node(fabric_.PartOf(group).index).links_out.size());
}

void Diagnosis::CreditByTurn(const std::vector<Observation>& observations) {
  for (size_t first = 0, end = 0; first < observations.size(); first = end) {
    while (end < observations.size() &&
           observations[end].flow.turn == observations[first].flow.turn)
      ++end;
    evidence_.Credit(absl::MakeConstSpan(observations).subspan(first, end - first));
  }
}

void Diagnosis::Screen(const std::vector<Observation>& observations) {
  CreditByTurn(observations);
  for (const Observation& observation : observations) {
    if (observation.grade.symptom != Symptom::kNone &&
        !faults_.Explain(observation.route, observation.flow.probe))
      isolator_.Accuse(observation);
  }
}

bool Diagnosis::SettleRouteless(const std::vector<LinkId>& links) {
  using Kind = RouteFinder::Absence::Kind;
  bool changed = false;
  for (const LinkId link : links) {
    if (subject_ != Subject::kUplinks || fabric_.KindOf(link) == LinkKind::kPort ||
        faults_.IsConvicted(link))
      continue;
    const RouteFinder::Absence absence = planner_.finder().AbsenceOf(link);
    const bool has_bad_member =
        fabric_.KindOf(link) == LinkKind::kGroup && faults_.MayExplain({.out = {link}});
    if (has_bad_member || !paths_.Crossing(link).empty()) {
      reasons_[link] = "every path over it also crosses a faulty or untested part";
    } else if (absence.kind == Kind::kNoEnds) {
      reasons_[link] = "no two working ports have a path over it";
    } else if (absence.kind == Kind::kAvoided) {
      faults_.Add(AvoidedLink(fabric_, link, absence));
      changed = true;
    } else {
      TestAsGroup(link);
      changed = true;
    }
  }
  return changed;
}

Step Diagnosis::RoundOf(std::vector<IsolationTest> tests, Purpose purpose) {
  ++rounds_in_stage_;
  running_ = std::move(tests);
  purpose_ = purpose;
  return {.round = RetestRound(fabric_, running_, stage_->probe())};
}

std::set<LinkId> Diagnosis::UntimedGroups() const {
  std::set<LinkId> groups;
  if (subject_ != Subject::kUplinks || !probes_.Has(v1::PROBE_WRITE_LAT) ||
      fabric_.spec().switch_access().empty())
    return groups;
  for (const LinkId group : groups_) {
    // As another group's partner, it may have been prompt over only some of its links.
    if (!evidence_.HasSeen(group, {v1::PROBE_WRITE_LAT}) ||
        (faults_.HoldsUpSmallPackets() && evidence_.EverHeldUp(group)) ||
        faults_.IsConvicted(group) || faults_.MayExplain({.out = {group}}))
      groups.insert(group);
  }
  // One may have been found late as a partner, before its own test began.
  for (const Fault& fault : faults_.all()) {
    for (const Part& part : fault.suspects) {
      if (fault.symptom == Symptom::kDelay && part.kind == Part::Kind::kUplinkGroup)
        groups.insert(fabric_.LinkOf(part));
    }
  }
  return groups;
}

Step Diagnosis::Next() {
  // First, since a bad member spoils only some of its port's flows, and so misleads other tests.
  if (std::optional<Round> round = bonds_.Next(usable_)) {
    running_.clear();
    AssignTurns(stage_->probe().max_parallel_latency(), *round);
    return {.round = std::move(round)};
  }
  while (true) {
    Step step;
    isolator_.ConvictCertain(step.traces);
    if (!step.finished()) return step;
    if (rounds_in_stage_ == kMostRounds) {
      ran_out_of_rounds_ = true;
      break;
    }
    IsolationPlan plan = planner_.Next(usable_);
    if (!plan.traces.empty()) return {.traces = std::move(plan.traces)};
    if (SettleRouteless(plan.without_route)) continue;
    if (!plan.tests.empty()) return RoundOf(std::move(plan.tests));

    isolator_.ConvictLikeliest();
    std::vector<IsolationTest> repeats = retests_.Next(usable_, step.traces);
    if (!step.finished()) return step;
    if (!repeats.empty()) return RoundOf(std::move(repeats));

    IsolationPlan second = second_faults_.Next(
        demanded_, [&](LinkId link) { return evidence_.InDoubt(link); }, usable_);
    if (!second.traces.empty()) return {.traces = std::move(second.traces)};
    if (!second.tests.empty()) return RoundOf(std::move(second.tests), Purpose::kSecondFaults);

    std::vector<IsolationTest> timed = late_groups_.Next(UntimedGroups(), usable_);
    if (!timed.empty()) return RoundOf(std::move(timed), Purpose::kLateGroups);

    timed = late_spines_.Next(groups_, usable_);
    if (timed.empty()) break;
    return RoundOf(std::move(timed), Purpose::kLateSpines);
  }
  unexamined_pairs_ += retests_.Close();
  isolator_.Clear();
  rounds_in_stage_ = 0;
  return {};
}

void Diagnosis::SettleIfUnderloaded(const IsolationTest& test) {
  const double load = test.LoadOn(test.target);
  for (Need need : evidence_.Unmet(test.target)) {
    if (!IsBandwidth(need.probe) || !test.legs.front().probes.Has(need.probe) ||
        need.duplex != test.duplex || load >= need.load_bps * kFullLoad) {
      continue;
    }
    reasons_[test.target] =
        absl::StrCat("the working ports can load ",
                     fabric_.KindOf(test.target) == LinkKind::kGroup ? "its leaf's uplinks" : "it",
                     " to ", FormatRate(load), " only, of ", FormatRate(need.load_bps));
    need.load_bps = load;
    evidence_.Settle(test.target, need);
  }
}

void Diagnosis::FoldRetest(const RoundResult& result,
                           const std::vector<Observation>& observations) {
  if (running_.empty()) return bonds_.Fold(result, observations, probes_);
  CreditByTurn(observations);
  std::vector<std::vector<Observation>> by_test(running_.size());
  std::vector<size_t> planned(running_.size());
  for (const Flow& flow : result.round.flows) ++planned[flow.test];
  for (const Observation& observation : observations)
    by_test[observation.flow.test].push_back(observation);
  for (int id = 0; id < std::ssize(running_); ++id) {
    // A test that lost an agent half way proves nothing, whatever its other flows did.
    const bool ran = by_test[id].size() == planned[id];
    if (!ran) by_test[id].clear();
    if (purpose_ == Purpose::kLateGroups) {
      late_groups_.Fold(running_[id], by_test[id]);
      continue;
    }
    if (purpose_ == Purpose::kLateSpines) {
      late_spines_.Fold(running_[id], by_test[id]);
      continue;
    }
    if (purpose_ == Purpose::kSecondFaults) {
      if (second_faults_.Fold(running_[id], by_test[id], probes_)) isolator_.Clear();
      continue;
    }
    const std::vector<Observation> bad = Diagnose(by_test[id], probes_);
    if (running_[id].target == kNone) {
      retests_.Fold(id, ran, bad);
      continue;
    }
    isolator_.AddTest(running_[id], bad);
    if (ran && bad.empty()) SettleIfUnderloaded(running_[id]);
  }
}

std::string Diagnosis::ShortfallOf(LinkId link, const Evidence& evidence) const {
  if (!evidence.InDoubt(link) && grouped_.contains(link)) link = fabric_.Enclosing(link);
  if (fabric_.KindOf(link) == LinkKind::kOpaque) {
    // Above the spines, all that stands for a link is that the groups below it carried their load.
    const bool groups_passed = !groups_.empty() && std::ranges::all_of(groups_, [&](LinkId group) {
      return ShortfallOf(group, evidence).empty();
    });
    return groups_passed ? "" : "no flow could be pinned to it";
  }
  if (!evidence.InDoubt(link) && evidence.UnfilledRate(link) == 0) return "";
  return reasons_.contains(link) ? reasons_.at(link)
                                 : "no test with good partners could be finished";
}

bool Diagnosis::LacksOnlyLoad(UplinkId uplink) const {
  for (const LinkId link : {fabric_.Upward(uplink), Fabric::Opposite(fabric_.Upward(uplink))}) {
    const LinkId group = fabric_.Enclosing(link);
    if (!grouped_.contains(link) || fabric_.KindOf(group) != LinkKind::kGroup) return false;
    for (size_t i = 0; i < settings_.size(); ++i) {
      if (EvidenceOf(i).InDoubt(link) || EvidenceOf(i).InDoubt(group)) return false;
    }
  }
  return true;
}

Proof Diagnosis::ProofOf(const Part& part) const {
  const std::array<LinkId, 2> ways = {fabric_.LinkOf(part), Fabric::Opposite(fabric_.LinkOf(part))};
  const auto tested = [&](LinkId link) {
    return grouped_.contains(link) ? fabric_.Enclosing(link) : link;
  };
  Proof proof;
  for (const LinkId link : ways) {
    // Adaptive routing hides a link's losses, even where it is the only way. Unconfirmed paths
    // serve to name a fault, and prove no link.
    proof.group_only |= grouped_.contains(link) ||
                        (part.kind == Part::Kind::kUplink &&
                         (fabric_.RoutesAdaptively(fabric_.uplinks()[part.index].lower) ||
                          fabric_.spec().routing().unconfirmed()));
    proof.failed |= faults_.IsConvicted(link) || faults_.IsConvicted(tested(link));
  }
  if (faults_.IsConvicted(ways[0])) proof.group_only = false;
  if (proof.failed) return proof;

  std::vector<bool> is_met(settings_.size(), true);
  for (size_t i = 0; i < settings_.size(); ++i) {
    const Evidence& evidence = EvidenceOf(i);
    for (const LinkId link : ways) {
      std::string shortfall = ShortfallOf(link, evidence);
      if (shortfall.empty()) continue;
      proof.shortfall = std::move(shortfall);
      is_met[i] = false;
    }
    for (const v1::Probe probe : kProbes) {
      const bool passed = std::ranges::all_of(ways, [&](LinkId link) {
        return evidence.Meets(tested(link), {probe, fabric_.RateOf(tested(link))});
      });
      if (!passed) continue;
      proof.Pass(IsBandwidth(probe) ? Aspect::kRate : Aspect::kDelay);
      if (IsBandwidth(probe) && settings_[i].stage->probe().gpu_memory())
        proof.Pass(Aspect::kGpuRate);
    }
  }
  if (part.kind == Part::Kind::kPort && bonds_.IsUndecided(part.index)) {
    proof.shortfall = "a member of its bond could not be proved by itself";
    return proof;
  }
  for (const Demand& demand : demands_) {
    if (is_met[demand.settings] && demand.parts.contains(part))
      proof.stages |= Proof::StageBit(demand.stage);
  }
  return proof;
}

}  // namespace railcheck
