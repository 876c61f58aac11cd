#include "controller/diagnosis/second_faults.h"

#include <algorithm>
#include <utility>

#include "controller/diagnosis/fault_isolator.h"
#include "controller/model/votes.h"
#include "controller/paths/round_builder.h"

namespace railcheck {

namespace {

constexpr int kMostSecondTests = 10;  // Of one link.

}  // namespace

void SecondFaults::ReadFaults() {
  known_.clear();
  for (const Fault& fault : faults_.all()) {
    if (fault.members.empty()) continue;
    const Known known{fault.symptom, SeverityOf(fault), fault.suspects.front()};
    for (const Part& member : fault.members) {
      const auto [entry, added] = known_.try_emplace(member, known);
      // Both the switch and the flows may have told of one MTU.
      entry->second.has_two |= !added && (known.symptom != Symptom::kBlackHole ||
                                          entry->second.symptom != known.symptom);
    }
  }
}

// Cables that were convicted one by one may be told as their host or switch, if they have the same
// symptom.
bool SecondFaults::IsOfAWhole(const Part& part) const {
  constexpr int kFewestLikeUplinks = 2;
  const Known& known = known_.at(part);
  if (known.suspect.IsWhole()) return true;
  const auto is_alike = [&](const Part& other) {
    return other != part && known_.contains(other) && known_.at(other).symptom == known.symptom;
  };
  if (part.kind == Part::Kind::kPort)
    return std::ranges::any_of(MembersOf(fabric_, Part::Host(fabric_.port(part.index).host)),
                               is_alike);
  if (part.kind != Part::Kind::kUplink) return false;
  return std::ranges::any_of(WholesOf(fabric_, part), [&](const Part& node) {
    const std::vector<LinkId>& links = fabric_.node(node.index).links_out;
    return std::ranges::count_if(links, [&](LinkId link) {
             return is_alike(fabric_.PartOf(link));
           }) >= std::max<int>(kFewestLikeUplinks, links.size() / 2);
  });
}

bool SecondFaults::MayCross(LinkId link) const {
  if (fabric_.KindOf(link) > LinkKind::kUplink) return false;
  const auto known = known_.find(fabric_.PartOf(link));
  if (known == known_.end()) return true;
  // One that has two faults is no measure of either.
  return known->second.symptom <= Symptom::kBlackHole && !known->second.has_two;
}

// The late part on the route, if there is one. A host stands for its ports.
std::optional<Part> SecondFaults::LatePartOn(const Route& route) const {
  for (const Path* path : {&route.out, &route.back}) {
    for (const LinkId link : *path) {
      const auto known = known_.find(fabric_.PartOf(link));
      if (known == known_.end() || known->second.symptom != Symptom::kDelay) continue;
      const Part& part = known->second.suspect;
      return part.kind == Part::Kind::kPort ? Part::Host(fabric_.port(part.index).host) : part;
    }
  }
  return std::nullopt;
}

// A delay slows a flow too, but not if another through the same part, and as late, was much faster.
bool SecondFaults::IsOutpaced(const Part& late, const std::vector<Observation>& test) {
  constexpr double kAsLate = 0.95;
  LateFlow own;
  for (const Observation& one : test)
    (IsBandwidth(one.flow.probe) ? own.bps : own.latency_ns) = one.grade.figure;
  if (own.bps == 0 || own.latency_ns == 0) return false;
  std::vector<LateFlow>& others = late_flows_[late];
  others.push_back(own);
  return std::ranges::any_of(others, [&](const LateFlow& other) {
    return other.latency_ns >= kAsLate * own.latency_ns &&
           IsMuchWorse(Symptom::kSlow, other.bps / own.bps, 1);
  });
}

bool SecondFaults::IsExplained(const Observation& bad, bool is_outpaced) const {
  const Symptom symptom = bad.grade.symptom;
  std::set<std::pair<Symptom, double>> crossed;  // Each fault once.
  for (const Path* path : {&bad.route.out, &bad.route.back}) {
    for (const LinkId link : *path) {
      if (const auto known = known_.find(fabric_.PartOf(link)); known != known_.end())
        crossed.emplace(known->second.symptom, known->second.severity);
    }
  }
  double alike = 0;
  bool has_alike = false;
  for (const auto& [other, severity] : crossed) {
    if ((symptom == Symptom::kSlow && other == Symptom::kDelay && !is_outpaced) ||
        (symptom == Symptom::kLoss && other == Symptom::kBlackHole))
      return true;
    if (other != symptom) continue;
    has_alike = true;
    alike = symptom == Symptom::kSlow ? std::max(alike, severity) : alike + severity;
  }
  return has_alike && !IsMuchWorse(symptom, SeverityOf(bad.grade), alike);
}

int SecondFaults::Rivals(LinkId target, const Route& route) const {
  const auto record = records_.find(target);
  const bool is_slow = record != records_.end() && !record->second.failures.empty() &&
                       record->second.failures.back().grade.symptom == Symptom::kSlow;
  int rivals = 0;
  for (const Path* path : {&route.out, &route.back}) {
    for (const LinkId link : *path) {
      const bool is_suspect = unproved_.contains(link) || faults_.IsConvicted(link);
      const bool is_cleared = path == &route.out
                                  ? cleared_.contains(link) && !(is_slow && slowed_.contains(link))
                                  : answered_.contains(link);
      if (is_suspect && fabric_.PartOf(link) != fabric_.PartOf(target) && !is_cleared) ++rivals;
    }
  }
  return rivals;
}

std::optional<Route> SecondFaults::BestRoute(LinkId link, std::vector<Route> routes,
                                             const LinkReservations* reserved, int id) {
  std::optional<Route> best;
  std::pair<int, int> least;
  const std::map<LinkId, int>& companions = records_[link].companions;
  for (Route& route : routes) {
    int repeats = 0;
    bool usable = reserved == nullptr || reserved->IsFree(route, id);
    for (const Path* path : {&route.out, &route.back}) {
      for (const LinkId other : *path) {
        usable &= MayCross(other);
        repeats += companions.contains(other) ? companions.at(other) : 0;
      }
    }
    // Until one has failed, a route with rivals is as good, since it clears them too.
    const std::pair<int, int> drawbacks(records_[link].failures.empty() ? 0 : Rivals(link, route),
                                        repeats);
    if (!usable || (best && drawbacks >= least)) continue;
    best = std::move(route);
    least = drawbacks;
  }
  return best;
}

void SecondFaults::ConvictCertain() {
  std::map<Part, Fault> convicted;
  for (auto& [link, record] : records_) {
    std::vector<Observation> own;
    for (const Observation& failure : record.failures) {
      if (Rivals(link, failure.route) == 0) own.push_back(failure);
    }
    if (cleared_.contains(link) || std::ssize(own) < kRetestsToConvict) continue;
    Fault& fault = convicted[fabric_.PartOf(link)];
    fault.retests.insert(fault.retests.end(), own.begin(), own.end());
    (Fabric::LeadsUp(link) ? fault.upward : fault.downward) = true;
    record.failures.clear();
  }
  for (auto& [part, fault] : convicted) {
    Votes<Symptom> symptoms;
    for (const Observation& failure : fault.retests) symptoms.Add(failure.grade.symptom);
    fault.symptom = symptoms.winner();
    fault.suspects = fault.members = {part};
    fault.facts = {"it was tested through another fault, and is worse than that one explains"};
    faults_.Add(std::move(fault));
  }
}

// A dead port that is alone on its leaf has no traced path, and any other may cross a known fault.
// But those cannot stop all of many paths, where its leaf's spines carry other ports' traces.
IsolationTest SecondFaults::ReachTest(LinkId link) {
  IsolationTest test{.target = link};
  const SwitchId leaf = fabric_.port(fabric_.PartOf(link).index).leaf;
  if (!Fabric::LeadsUp(link) || leaf == kNone || faults_.IsConvicted(link)) return test;
  const auto is_traced = [&](LinkId one) { return !paths_.Crossing(one).empty(); };
  if (std::ranges::none_of(fabric_.node(leaf).links_out, [&](LinkId up) {
        return std::ranges::any_of(fabric_.node(fabric_.To(up)).links_out, is_traced);
      }))
    return test;
  const auto is_cut_off = [&](PortId port) {
    const SwitchId own = fabric_.port(port).leaf;
    return own == kNone || std::ranges::all_of(fabric_.node(own).links_out,
                                               [&](LinkId up) { return faults_.IsConvicted(up); });
  };
  for (Route& route : finder_.RemoteRoutes(link, /*untraced=*/true)) {
    if (is_cut_off(route.connection.src) || is_cut_off(route.connection.dst)) continue;
    if (!unproved_.contains(route.out.back()) && !faults_.Explain(route, v1::PROBE_WRITE_LAT))
      test.legs.push_back({std::move(route), {v1::PROBE_WRITE_LAT}});
  }
  return test;
}

void SecondFaults::FoldReach(LinkId link, const std::vector<Observation>& observations) {
  constexpr size_t kDeadPaths = 12;
  Record& record = records_[link];
  const auto is_dead = [](const Observation& one) {
    return one.grade.symptom == Symptom::kUnreachable;
  };
  if (!std::ranges::all_of(observations, is_dead)) {
    record.tests = kMostSecondTests;
    return;
  }
  record.unanswered.insert(record.unanswered.end(), observations.begin(), observations.end());
  if (record.unanswered.size() < kDeadPaths || record.tests < kRetestsToConvict) return;
  const Part port = fabric_.PartOf(link);
  const std::vector<Part> suspects = {port, Part::UplinkGroup(fabric_.port(port.index).leaf)};
  faults_.Add({.suspects = suspects,
               .members = suspects,
               .symptom = Symptom::kUnreachable,
               .retests = std::move(record.unanswered)});
}

IsolationPlan SecondFaults::Next(const std::set<Part>& parts,
                                 const std::function<bool(LinkId)>& in_doubt,
                                 const std::function<bool(PortId)>& usable) {
  if (faults_.all().empty()) return {};
  if (std::exchange(is_stale_, false)) {
    cleared_.clear();
    answered_.clear();
    slowed_.clear();
    records_.clear();
  }
  ConvictCertain();
  ReadFaults();
  unproved_.clear();
  for (const Part& part : parts) {
    for (const LinkId link : {fabric_.LinkOf(part), Fabric::Opposite(fabric_.LinkOf(part))}) {
      if (known_.contains(part) ? IsOfAWhole(part) && MayCross(link) : in_doubt(link))
        unproved_.insert(link);
    }
  }
  finder_.Begin([this, usable](PortId port) {
    const LinkId link = Fabric::Sending(port);
    return !usable(port) || !MayCross(link) ? -1 : faults_.IsConvicted(link) ? 1 : 0;
  });
  IsolationPlan plan;
  LinkReservations reserved(fabric_);
  for (const LinkId link : unproved_) {
    const bool is_port = fabric_.KindOf(link) == LinkKind::kPort;
    if (cleared_.contains(link) || records_[link].tests >= kMostSecondTests ||
        (is_port && !usable(fabric_.PartOf(link).index)))
      continue;
    std::vector<Route> routes = finder_.LocalRoutes(link);
    const auto is_ideal = [&] {
      const std::optional<Route> best = BestRoute(link, routes, nullptr, 0);
      return best && (records_[link].failures.empty() || Rivals(link, *best) == 0);
    };
    if (!is_ideal())
      std::ranges::move(finder_.RemoteRoutes(link, /*untraced=*/false), std::back_inserter(routes));
    // A rival may only be waiting for its own test.
    if (!is_ideal() && (records_[link].tests == 0 || records_[link].tests > 2) &&
        finder_.Explore(link, plan.traces))
      continue;
    const int id = plan.tests.size();
    if (const std::optional<Route> route = BestRoute(link, routes, &reserved, id)) {
      reserved.Claim(*route, id);
      plan.tests.push_back({.target = link,
                            .legs = {{*route,
                                      {v1::PROBE_WRITE_LAT, v1::PROBE_WRITE_BW},
                                      RouteRate(fabric_, route->connection)}}});
    } else if (is_port) {
      if (BestRoute(link, routes, nullptr, 0)) continue;  // It waits for a round with room.
      if (IsolationTest test = ReachTest(link); !test.legs.empty())
        plan.tests.push_back(std::move(test));
    } else if (paths_.Crossing(link).empty() &&
               finder_.AbsenceOf(link).kind == RouteFinder::Absence::Kind::kAvoided) {
      faults_.Add(AvoidedLink(fabric_, link, finder_.AbsenceOf(link)));
      records_[Fabric::Opposite(link)].tests = kMostSecondTests;
    }
  }
  return plan;
}

bool SecondFaults::AcquitSwitches(const Route& route,
                                  const std::vector<Observation>& observations) {
  const auto lacks = [&](Symptom symptom) {
    return std::ranges::any_of(observations, [&](const Observation& one) {
      if (IsBandwidth(one.flow.probe) == (symptom == Symptom::kDelay)) return false;
      return one.grade.symptom == Symptom::kNone ||
             (symptom == Symptom::kBlackHole && one.grade.figure > 0);
    });
  };
  bool any = false;
  for (const LinkId link : route.out) {
    const auto known = known_.find(fabric_.PartOf(link));
    if (known == known_.end() || known->second.suspect.kind != Part::Kind::kSwitch ||
        !lacks(known->second.symptom))
      continue;
    faults_.Acquit(known->second.suspect);
    any = true;
  }
  return any;
}

bool SecondFaults::Fold(const IsolationTest& test, const std::vector<Observation>& observations,
                        ProbeSet judged) {
  Record& record = records_[test.target];
  ++record.tests;
  if (observations.empty()) return false;
  if (!test.legs.front().probes.HasBandwidth()) {
    FoldReach(test.target, observations);
    return false;
  }
  const Route& route = test.legs.front().route;
  if (AcquitSwitches(route, observations)) return is_stale_ = true;
  // A delay may be hidden by a graver symptom that is known.
  std::vector<Observation> bad = Diagnose(observations, judged);
  std::ranges::copy_if(observations, std::back_inserter(bad), [&](const Observation& one) {
    return one.grade.symptom == Symptom::kDelay && judged.Has(one.flow.probe);
  });
  const std::optional<Part> late = LatePartOn(route);
  // Only the late part's own cables are compared, since their paths are otherwise alike.
  const bool is_outpaced =
      late && IsOutpaced(*late, observations) && LatePartOn({.out = {test.target}}) == late;
  const auto is_slow = [](const Observation& one) { return one.grade.symptom == Symptom::kSlow; };
  if (is_outpaced) std::ranges::copy_if(observations, std::back_inserter(bad), is_slow);
  std::erase_if(bad, [&](const Observation& one) { return IsExplained(one, is_outpaced); });
  // The flows to compare it with may be yet to come.
  const bool is_slowed = late && std::ranges::any_of(observations, is_slow);
  if (is_slowed && bad.empty() && record.tests == 1) return false;
  for (const LinkId link : bad.empty() ? route.out : Path()) {
    if (cleared_.insert(link).second && is_slowed) slowed_.insert(link);
    if (!is_slowed) slowed_.erase(link);
  }
  for (const Path* path : {&route.out, &route.back}) {
    if (bad.empty()) answered_.insert(path->begin(), path->end());
    for (const LinkId link : *path) ++record.companions[link];
  }
  if (!bad.empty()) record.failures.push_back(std::move(bad.front()));
  return false;
}

}  // namespace railcheck
