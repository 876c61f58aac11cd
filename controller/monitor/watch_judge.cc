#include "controller/monitor/watch_judge.h"

#include <algorithm>

#include "controller/diagnosis/faults.h"
#include "controller/diagnosis/merge.h"
#include "controller/diagnosis/wording.h"
#include "controller/monitor/lossy_parts.h"
#include "controller/results/stored_run.h"
#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

// After this, a finding on links that no path crosses any more has nothing left to stand on.
constexpr absl::Duration kLongestUncrossed = absl::Minutes(10);

std::vector<Part> CablesAmong(const Fabric& fabric, const std::vector<Part>& parts) {
  std::vector<Part> cables;
  for (const Part& part : parts) {
    const std::vector<Part> own =
        part.kind <= Part::Kind::kUplinkGroup ? std::vector{part} : MembersOf(fabric, part);
    cables.insert(cables.end(), own.begin(), own.end());
  }
  return cables;
}

bool IsVague(const std::vector<Part>& suspects) {
  return suspects.size() > 1 || suspects[0].kind == Part::Kind::kUplinkGroup;
}

}  // namespace

std::set<LinkId> WatchJudge::LinksOf(const std::vector<Part>& parts) const {
  std::set<LinkId> links;
  for (const Part& cable : CablesAmong(fabric_, parts))
    links.insert({fabric_.LinkOf(cable), Fabric::Opposite(fabric_.LinkOf(cable))});
  return links;
}

void WatchJudge::Restore(const v1::ReportFinding& finding, absl::Time now) {
  // A link's speed, and a bond's members, are known only from readings.
  if (!finding.checks().empty() && finding.checks(0).starts_with("link.")) return;
  Suspicion suspicion{.symptom = SymptomOfKind(finding.kind()),
                      .fails = IsFault(finding),
                      .measures = MeasuresIn(finding.measures())};
  // The others are of readings.
  std::erase_if(suspicion.measures,
                [](const auto& one) { return one.first != Quantity::kLossShare; });
  suspicion.to_clear = suspicion.symptom == Symptom::kLoss ? kLossWindow : absl::Seconds(35);
  for (const std::string& name : finding.suspects()) {
    if (const std::optional<Part> part = FindWholePart(fabric_, name))
      suspicion.suspects.push_back(*part);
  }
  if (!suspicion.suspects.empty() && suspicion.symptom != Symptom::kNone)
    cases_[{suspicion.suspects, suspicion.symptom}] = {
        suspicion,
        LinksOf(suspicion.suspects),
        now,
        now,
        {finding.evidence().begin(), finding.evidence().end()},
        /*is_stale=*/true};
}

void WatchJudge::ExpectRepair(PortId port) {
  for (auto& [key, open] : cases_) open.is_stale |= open.links.contains(Fabric::Sending(port));
}

void WatchJudge::Describe(SeenAgain& seen_again) const {
  for (const auto& [key, open] : cases_) {
    if (!open.suspicion.fails) continue;
    for (const LinkId link : open.links) {
      if (fabric_.KindOf(link) == LinkKind::kPort)
        seen_again[{fabric_.PartOf(link).index, KindOfSymptom(key.second)}] |= !open.is_stale;
    }
  }
}

void WatchJudge::Rebind(const Fabric& before) {
  pending_.clear();
  std::map<Key, Case> earlier = std::exchange(cases_, {});
  for (auto& [key, open] : earlier) {
    std::vector<Part>& suspects = open.suspicion.suspects;
    for (Part& part : suspects) {
      if (part.kind == Part::Kind::kSwitch || part.kind == Part::Kind::kUplinkGroup)
        part.index = fabric_.FindSwitch(before.node(part.index).name);
    }
    if (std::ranges::count(suspects, kNone, &Part::index) > 0) continue;
    open.links = LinksOf(suspects);
    cases_[{suspects, key.second}] = open;
  }
}

// A vague finding explains nothing, so that its probe paths can still lead to a sharper one.
std::vector<const ProbePath*> WatchJudge::Unexplained(const std::vector<const ProbePath*>& probes,
                                                      Symptom symptom) const {
  std::vector<bool> explained(fabric_.link_count());
  for (const auto& [key, open] : cases_) {
    if (key.second < symptom || IsVague(key.first)) continue;
    for (const LinkId link : open.links) {
      explained[link] = true;
      if (fabric_.KindOf(link) == LinkKind::kUplink) explained[fabric_.Enclosing(link)] = true;
    }
  }
  const auto crosses = [&](const ProbePath* probe) {
    return probe != nullptr &&
           std::ranges::any_of(probe->path, [&](LinkId link) { return explained[link]; });
  };
  std::vector<const ProbePath*> rest = probes;
  std::erase_if(rest, [&](const ProbePath* probe) {
    return crosses(probe) || (symptom == Symptom::kDelay && crosses(probe->back));
  });
  return rest;
}

std::vector<Suspicion> WatchJudge::Suspect(const ProbeEvidence& evidence, const Facts& facts) {
  std::vector<Suspicion> all =
      DeadParts(evidence, Unexplained(facts.probes, Symptom::kUnreachable));
  // Tracing may yet say which of a leaf's uplinks it is.
  if (!facts.settled)
    std::erase_if(all, [](const Suspicion& suspicion) { return IsVague(suspicion.suspects); });
  // Findings of loss explain nothing here, so that more losses can correct them.
  blamed_.clear();
  for (const ProbePath* probe : facts.probes) {
    if (!probe->losses.empty()) blamed_[probe] = {};
  }
  const std::vector<const ProbePath*> rest = Unexplained(facts.probes, Symptom::kBlackHole);
  for (const ProbePath* probe : rest) blamed_.erase(probe);
  for (LossSuspicion& loss : LossyParts(evidence, rest)) {
    for (const ProbePath* probe : loss.probes)
      blamed_[probe] = {loss.suspicion.suspects, loss.suspicion.symptom};
    all.push_back(std::move(loss.suspicion));
  }
  for (Suspicion& suspicion : LateParts(evidence, Unexplained(facts.probes, Symptom::kDelay)))
    all.push_back(std::move(suspicion));
  for (const Observation& seen : facts.direct) {
    Suspicion& suspicion = all.emplace_back(Suspicion{.suspects = seen.parts,
                                                      .symptom = seen.grade.symptom,
                                                      .fact = seen.problem,
                                                      .to_clear = absl::Seconds(3)});
    if (suspicion.symptom == Symptom::kLinkDown) suspicion.to_confirm = absl::Seconds(1);
  }
  return all;
}

bool WatchJudge::Open(const Suspicion& suspicion, absl::Time now) {
  const Key key(suspicion.suspects, suspicion.symptom);
  const std::set<LinkId> links = LinksOf(suspicion.suspects);
  const auto overlaps = [&](const std::set<LinkId>& others) {
    return std::ranges::any_of(links, [&](LinkId link) {
      return others.contains(link) || (fabric_.KindOf(link) == LinkKind::kUplink &&
                                       others.contains(fabric_.Enclosing(link)));
    });
  };
  const auto is_alike = [&](const auto& entry) {
    return entry.first.second == key.second && overlaps(entry.second.links);
  };
  if (IsVague(key.first) && std::ranges::any_of(cases_, is_alike)) return false;
  std::erase_if(cases_, [&](const auto& entry) {
    return (IsVague(entry.first.first) || key.first[0].kind > entry.first.first[0].kind) &&
           is_alike(entry);
  });
  cases_[key] = {suspicion, links, now, now};
  return true;
}

bool WatchJudge::IsLossOfAnother(const ProbePath& probe, const Case& open) const {
  const auto blamed = blamed_.find(&probe);
  if (open.suspicion.symptom != Symptom::kLoss || blamed == blamed_.end()) return false;
  const auto& [parts, symptom] = blamed->second;
  const std::vector<Part>& own = open.suspicion.suspects;
  return symptom != Symptom::kLoss ||
         std::find_first_of(parts.begin(), parts.end(), own.begin(), own.end()) == parts.end();
}

WatchJudge::Conduct WatchJudge::ConductOf(
    const Case& open, const ProbeEvidence& evidence, const Facts& facts,
    const std::vector<std::vector<const ProbePath*>>& crossing) const {
  const Symptom symptom = open.suspicion.symptom;
  Conduct conduct;
  std::set<bool> ways_heard;
  std::set<bool> losses_are_own;
  for (const LinkId link : open.links) {
    if (fabric_.KindOf(link) == LinkKind::kPort) {
      const PortId port = fabric_.PartOf(link).index;
      conduct.crossed = true;  // A port that is not being watched keeps its finding.
      conduct.good |= symptom == Symptom::kLinkDown && facts.up[port];
    }
    if (symptom == Symptom::kLinkDown) continue;
    for (const ProbePath* probe : crossing[link]) {
      conduct.crossed = true;
      if (evidence.IsHeard(*probe)) ways_heard.insert(Fabric::LeadsUp(link));
      if (symptom == Symptom::kUnreachable) {
        conduct.bad |= probe->dead;
      } else if (symptom == Symptom::kDelay) {
        conduct.bad |= evidence.IsLate(*probe);
      } else if (!probe->losses.empty()) {
        const bool is_own = !IsLossOfAnother(*probe, open);
        conduct.bad |= is_own && probe->losses.back().time > open.last_bad;
        // A probe path that a graver finding hides says nothing either way.
        if (is_own || !blamed_.at(probe).first.empty()) losses_are_own.insert(is_own);
      }
    }
  }
  conduct.good |= !ways_heard.empty();
  conduct.mistaken = losses_are_own == std::set{false};
  // Then whatever stops its other probe paths lies elsewhere.
  if (symptom == Symptom::kUnreachable && !IsVague(open.suspicion.suspects) &&
      ways_heard.size() == 2)
    conduct.bad = false;
  return conduct;
}

bool WatchJudge::Close(const ProbeEvidence& evidence, const Facts& facts) {
  if (cases_.empty()) return false;
  std::vector<std::vector<const ProbePath*>> crossing(fabric_.link_count());
  for (const ProbePath* probe : facts.probes) {
    for (const LinkId link : probe->path) crossing[link].push_back(probe);
  }
  const size_t before = cases_.size();
  for (auto entry = cases_.begin(); entry != cases_.end();) {
    Case& open = entry->second;
    const Conduct conduct = ConductOf(open, evidence, facts, crossing);
    if (conduct.crossed || !facts.settled || pending_.contains(entry->first))
      open.last_crossed = evidence.now;
    // While routes change, a probe path's packets may arrive by another path than it is thought to
    // take.
    const bool is_unsure = !facts.settled && open.suspicion.suspects[0].kind != Part::Kind::kPort &&
                           entry->first.second == Symptom::kUnreachable;
    const bool is_seen =
        pending_.contains(entry->first) && entry->first.second >= Symptom::kUnreachable;
    // One stray packet does not show that a link still loses them.
    if (pending_.contains(entry->first) || (conduct.bad && entry->first.second != Symptom::kLoss))
      open.is_stale = false;
    if (conduct.bad || !conduct.good || is_unsure || is_seen) open.last_bad = evidence.now;
    const bool is_over = evidence.now - open.last_bad >= open.suspicion.to_clear ||
                         evidence.now - open.last_crossed >= kLongestUncrossed;
    if (is_over && entry->first.second < Symptom::kUnreachable) {
      acquitted_.insert(open.links.begin(), open.links.end());
    }
    entry = is_over || conduct.mistaken ? cases_.erase(entry) : std::next(entry);
  }
  return cases_.size() != before;
}

bool WatchJudge::Judge(const ProbeEvidence& evidence, const Facts& facts) {
  bool changed = false;
  std::map<Key, absl::Time> pending;
  for (const Suspicion& suspicion : Suspect(evidence, facts)) {
    const Key key(suspicion.suspects, suspicion.symptom);
    const absl::Time since = pending[key] = pending_.contains(key) ? pending_[key] : evidence.now;
    const auto open = cases_.find(key);
    if (open == cases_.end()) {
      if (evidence.now - since >= suspicion.to_confirm) changed |= Open(suspicion, evidence.now);
    } else if (HasMoved(open->second.suspicion.measures, suspicion.measures)) {
      open->second.suspicion.measures = suspicion.measures;
      open->second.suspicion.fact = suspicion.fact;
      changed = true;
    }
  }
  pending_ = std::move(pending);
  return Close(evidence, facts) || changed;
}

std::vector<Finding> WatchJudge::Findings(const ProbeEvidence& evidence, const Facts& facts,
                                          const std::function<bool(const Part&)>& is_held) const {
  std::vector<bool> carries(fabric_.link_count());
  for (const ProbePath* probe : facts.probes) {
    for (const LinkId link : probe->path)
      carries[link] = carries[link] || (evidence.IsHeard(*probe) && probe->losses.empty());
  }
  const auto passed = [&](const Part& part) {
    return part.kind != Part::Kind::kUplinkGroup &&
           (carries[fabric_.LinkOf(part)] ||
            (part.kind == Part::Kind::kPort && facts.up[part.index] && !facts.settled));
  };
  std::vector<Finding> findings;
  for (const bool fails : {true, false}) {
    std::vector<Fault> faults;
    std::vector<Fault> held;
    for (const auto& [key, open] : cases_) {
      if (open.suspicion.fails != fails) continue;
      Fault fault{.suspects = key.first,
                  .members = CablesAmong(fabric_, key.first),
                  .symptom = key.second,
                  .measures = open.suspicion.measures};
      if (!open.suspicion.fact.empty()) fault.facts = {"watch: " + open.suspicion.fact};
      if (std::ranges::none_of(key.first, is_held)) {
        faults.push_back(std::move(fault));
      } else if (!IsVague(key.first)) {
        held.push_back(std::move(fault));
      }
    }
    faults = MergeFaults(fabric_, faults, passed);
    faults.insert(faults.end(), held.begin(), held.end());
    for (const Fault& fault : faults) {
      Finding finding = FindingOf(fabric_, fault);
      finding.fails = fails;
      const auto open = cases_.find({fault.suspects, fault.symptom});
      if (open != cases_.end() && fault.facts.empty()) finding.evidence = open->second.restored;
      findings.push_back(std::move(finding));
    }
  }
  return findings;
}

}  // namespace railcheck
