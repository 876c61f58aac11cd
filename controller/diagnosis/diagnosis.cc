#include "controller/diagnosis/diagnosis.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/stages/patterns.h"

namespace railcheck {
namespace {

// Retest rounds after one stage. Without cabling they run one pair at a time, and need this many.
constexpr int kMostRounds = 1024;

bool JudgeAlike(const v1::Stage& a, const v1::Stage& b) {
  return a.probe().SerializeAsString() == b.probe().SerializeAsString() &&
         a.limits().SerializeAsString() == b.limits().SerializeAsString();
}

Fault AvoidedLink(const Fabric& fabric, LinkId link, const RouteFinder::Absence& absence) {
  const Part part = fabric.PartOf(link);
  std::string fact =
      absl::StrCat("none of ", Count(absence.traces, "traced path"), " crossed it from ",
                   fabric.node(fabric.From(link)).name, " to ", fabric.node(fabric.To(link)).name,
                   ", where about ", absence.expected, " should have; ",
                   absence.died > 0 ? absl::StrCat(absence.died, " were lost on the way")
                                    : "the switches route around it");
  return {.suspects = {part},
          .members = {part},
          .symptom = Symptom::kUnreachable,
          .facts = {std::move(fact)}};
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
      retests_(fabric, paths, isolator_, faults, std::move(on_end)) {}

void Diagnosis::BeginStage(const v1::Stage& stage) {
  if (stage_ != nullptr && !JudgeAlike(*stage_, stage)) {
    // What passed under other settings or limits proves nothing under these.
    undecided_earlier_ = UndecidedPorts();
    evidence_ = Evidence(fabric_);
  }
  stage_ = &stage;
  isolator_.Clear();
  rounds_in_stage_ = 0;
  if (stage.pattern() == v1::PATTERN_UPLINKS) {
    ledger_.emplace(fabric_, scope_, ProbesOf(stage), evidence_);
  }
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
  const bool about_ports = InfoOf(stage_->pattern()).about_ports;
  for (const Observation& observation : observations) {
    const v1::Probe probe = observation.flow.probe;
    if (about_ports && IsBandwidth(probe)) {
      // A slower partner or uplink must not let a port pass below its own rate.
      for (const LinkId link : {observation.route.out.front(), observation.route.out.back()}) {
        if (scope_.IsSubject(fabric_.PartOf(link).index))
          evidence_.Ask(link, {probe, fabric_.RateOf(link)});
      }
    }
    if (observation.grade.symptom != Symptom::kNone && !faults_.Explain(observation.route, probe)) {
      isolator_.Accuse(observation, /*groups=*/false);
    }
  }
}

bool Diagnosis::SettleRouteless(const std::vector<LinkId>& links) {
  using Kind = RouteFinder::Absence::Kind;
  bool changed = false;
  for (const LinkId link : links) {
    if (!ledger_ || fabric_.KindOf(link) == LinkKind::kPort || faults_.IsConvicted(link)) continue;
    const RouteFinder::Absence absence = planner_.finder().AbsenceOf(link);
    if (!paths_.Crossing(link).empty()) {
      ledger_->Explain(link, "every path over it also crosses a faulty or untested part");
    } else if (absence.kind == Kind::kNoEnds) {
      ledger_->Explain(link, "no two working ports have a path over it");
    } else if (absence.kind == Kind::kAvoided) {
      faults_.Add(AvoidedLink(fabric_, link, absence));
      changed = true;
    } else {
      ledger_->TestAsGroup(link);
      changed = true;
    }
  }
  return changed;
}

Step Diagnosis::RoundOf(std::vector<IsolationTest> tests) {
  ++rounds_in_stage_;
  running_ = std::move(tests);
  return {.round = RetestRound(fabric_, running_, stage_->probe())};
}

Step Diagnosis::Next() {
  while (true) {
    Step step;
    isolator_.ConvictCertain(step.traces);
    if (!step.finished()) return step;
    if (rounds_in_stage_ == kMostRounds) {
      ran_out_of_rounds_ = true;
      break;
    }
    IsolationPlanner::Plan plan = planner_.Next(usable_);
    if (!plan.traces.empty()) return {.traces = std::move(plan.traces)};
    if (SettleRouteless(plan.without_route)) continue;
    if (!plan.tests.empty()) return RoundOf(std::move(plan.tests));

    isolator_.ConvictLikeliest();
    std::vector<IsolationTest> repeats = retests_.Next(usable_, step.traces);
    if (!step.finished()) return step;
    if (!repeats.empty()) return RoundOf(std::move(repeats));
    break;
  }
  EndStage();
  return {};
}

void Diagnosis::SettleIfUnderloaded(const IsolationTest& test) {
  double load = 0;
  for (const IsolationTest::Leg& leg : test.legs) {
    const Path& path = leg.route.out;
    if (std::find(path.begin(), path.end(), test.target) != path.end()) load += leg.offered_bps;
  }
  for (Need need : evidence_.Unmet(test.target)) {
    if (!IsBandwidth(need.probe) || !test.legs.front().probes.Has(need.probe) ||
        need.duplex != test.duplex || load >= need.load_bps * kFullLoad) {
      continue;
    }
    if (fabric_.KindOf(test.target) == LinkKind::kPort) {
      underloaded_ports_[fabric_.PartOf(test.target).index] = load;
    } else if (ledger_) {
      ledger_->MarkUnderloaded(test.target);
      ledger_->Explain(test.target,
                       absl::StrCat("the working ports can load it to ", FormatRate(load),
                                    " only, of ", FormatRate(need.load_bps)));
    }
    need.load_bps = load;
    evidence_.Settle(test.target, need);
  }
}

void Diagnosis::FoldRetest(const Round& round, const std::vector<Observation>& observations) {
  CreditByTurn(observations);
  std::vector<std::vector<Observation>> by_test(running_.size());
  std::vector<size_t> planned(running_.size());
  for (const Flow& flow : round.flows) ++planned[flow.test];
  for (const Observation& observation : observations) {
    by_test[observation.flow.test].push_back(observation);
  }
  for (int id = 0; id < std::ssize(running_); ++id) {
    // A test that lost an agent half way proves nothing, whatever its other flows did.
    const bool ran = by_test[id].size() == planned[id];
    const std::vector<Observation> bad =
        ran ? Diagnose(by_test[id], ProbesOf(*stage_)) : std::vector<Observation>();
    if (running_[id].target == kNone) {
      retests_.Fold(id, ran, bad);
      continue;
    }
    isolator_.AddTest(running_[id].target, bad);
    if (ran && bad.empty()) SettleIfUnderloaded(running_[id]);
  }
}

void Diagnosis::EndStage() {
  unexamined_pairs_ += retests_.Close();
  uplink_coverage_ = uplink_coverage();
  ledger_.reset();
}

std::set<PortId> Diagnosis::UndecidedPorts() const {
  std::set<PortId> ports = undecided_earlier_;
  for (PortId port = 0; port < std::ssize(fabric_.ports()); ++port) {
    if (evidence_.InDoubt(Fabric::Sending(port)) || evidence_.InDoubt(Fabric::Receiving(port))) {
      ports.insert(port);
    }
  }
  std::erase_if(ports, [&](PortId port) { return faults_.IsConvicted(Fabric::Sending(port)); });
  return ports;
}

std::optional<UplinkCoverage> Diagnosis::uplink_coverage() const {
  if (!ledger_) return uplink_coverage_;
  UplinkCoverage coverage = ledger_->Coverage(faults_);
  if (uplink_coverage_) {
    coverage.uncovered.insert(uplink_coverage_->uncovered.begin(),
                              uplink_coverage_->uncovered.end());
  }
  return coverage;
}

}  // namespace railcheck
