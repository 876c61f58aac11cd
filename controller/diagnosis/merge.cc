#include "controller/diagnosis/merge.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "controller/model/votes.h"

namespace railcheck {
namespace {

using Singles = std::multimap<Part, Fault>;  // A cable may have several symptoms.

bool IsSingle(const Fault& fault) {
  return fault.suspects.size() == 1 && fault.members == fault.suspects;
}

void Absorb(const Fault& from, Fault& into) {
  into.facts.insert(into.facts.end(), from.facts.begin(), from.facts.end());
  into.retests.insert(into.retests.end(), from.retests.begin(), from.retests.end());
  KeepWorst(from.measures, into.measures);
  into.upward |= from.upward;
  into.downward |= from.downward;
}

// Two bad cables on one switch are likelier than a bad switch, unless nothing at all gets through.
size_t FewestMembers(const Part& whole, Symptom symptom) {
  if (whole.kind == Part::Kind::kHost) return 2;
  return whole.kind == Part::Kind::kSwitch && symptom == Symptom::kUnreachable ? 2 : 3;
}

// A dead port has no figure to show that it died of the same cause as another, and two dead cables
// are no rarity.
bool MayBeItsCables(const Part& whole, Symptom symptom, size_t members) {
  const bool is_dead = symptom == Symptom::kUnreachable || symptom == Symptom::kLinkDown;
  return members == 2 &&
         (whole.kind == Part::Kind::kSwitch || (whole.kind == Part::Kind::kHost && is_dead));
}

// One fails in a direction in which the other has passed. Rare loss can go unseen one way, so it
// must have passed opposite ways.
bool DifferInDirection(const Fault& a, const Fault& b) {
  const auto clears = [](const Fault& one, const Fault& other) {
    return one.other_way_passed && one.upward != one.downward &&
           (one.upward ? other.downward : other.upward);
  };
  return a.symptom == Symptom::kLoss ? clears(a, b) && clears(b, a) : clears(a, b) || clears(b, a);
}

bool IsOneLeaf(const Fabric& fabric, const std::vector<Part>& ports) {
  const SwitchId leaf = fabric.port(ports.front().index).leaf;
  return leaf != kNone && std::ranges::all_of(ports, [&](const Part& port) {
           return fabric.port(port.index).leaf == leaf;
         });
}

// A leaf that has been named for one symptom has a second fault if most of its ports show another.
bool MostPortsShareAnother(const Fabric& fabric, const Part& whole, Symptom named,
                           const Singles& singles) {
  if (whole.kind != Part::Kind::kSwitch) return false;
  const std::vector<PortId>& ports = fabric.node(whole.index).ports;
  std::map<Symptom, size_t> counts;
  for (const PortId port : ports) {
    for (auto [at, end] = singles.equal_range(Part::Port(port)); at != end; ++at) {
      if (at->second.symptom != named && 2 * ++counts[at->second.symptom] > ports.size())
        return true;
    }
  }
  return false;
}

// Takes the whole's members out of `singles` if they can be told as one fault.
std::optional<Fault> MergeWhole(const Fabric& fabric, const Part& whole, Singles& singles,
                                const std::set<Part>& alive,
                                const std::function<bool(const Part&)>& passed) {
  std::map<Symptom, std::vector<Singles::iterator>> by_symptom;
  bool is_alive = false;
  for (const Part& member : MembersOf(fabric, whole)) {
    if (!singles.contains(member) && passed(member)) return std::nullopt;
    is_alive |= alive.contains(member);
    for (auto [at, end] = singles.equal_range(member); at != end; ++at)
      by_symptom[at->second.symptom].push_back(at);
  }
  if (by_symptom.empty()) return std::nullopt;
  auto& commonest = *std::ranges::max_element(
      by_symptom, [](const auto& a, const auto& b) { return a.second.size() < b.second.size(); });
  if (whole.kind == Part::Kind::kSwitch && is_alive && commonest.first == Symptom::kUnreachable)
    return std::nullopt;
  // What the whole does is among the mildest. One that is much worse has a fault of its own.
  std::vector<Singles::iterator>& alike = commonest.second;
  std::vector<double> severities;
  severities.reserve(alike.size());
  for (const Singles::iterator& single : alike) severities.push_back(SeverityOf(single->second));
  std::ranges::sort(severities);
  std::erase_if(alike, [&](const Singles::iterator& single) {
    return IsMuchWorse(commonest.first, SeverityOf(single->second),
                       severities[(severities.size() - 1) / 3]);
  });
  std::vector<Part> members;
  members.reserve(alike.size());
  for (const Singles::iterator& single : alike) members.push_back(single->first);
  if (members.size() < FewestMembers(whole, commonest.first)) return std::nullopt;
  // What is wrong with a host shows alike on its ports.
  if (whole.kind == Part::Kind::kHost && alike.size() == 2 &&
      DifferInDirection(alike[0]->second, alike[1]->second))
    return std::nullopt;
  if (whole.kind == Part::Kind::kRail && IsOneLeaf(fabric, members)) return std::nullopt;

  Fault merged{.suspects = {whole}, .members = members, .symptom = commonest.first};
  if (MayBeItsCables(whole, commonest.first, members.size())) {
    merged.suspects.insert(merged.suspects.end(), members.begin(), members.end());
  }
  for (const Singles::iterator& single : alike) Absorb(singles.extract(single).mapped(), merged);
  return merged;
}

// A leaf may spread flows though their traces keep to one link, and a bad link can hide that from
// the routing experiments. Every flow then suffers from it, and each uplink seems to be at fault.
void MergeUplinks(const Fabric& fabric, SwitchId leaf, std::vector<Fault>& faults) {
  constexpr size_t kFewestUplinks = 3;
  const auto is_own = [&](const Fault& fault) {
    return !fault.members.empty() && std::ranges::all_of(fault.suspects, [&](const Part& part) {
      return part.kind == Part::Kind::kUplink && fabric.uplinks()[part.index].lower == leaf;
    });
  };
  Fault merged{.suspects = {Part::UplinkGroup(leaf)}};
  std::set<Part> uplinks;
  size_t by_flows = 0;  // Traces and counters do tell links apart.
  Votes<Symptom> symptoms;
  for (const Fault& fault : faults) {
    if (!is_own(fault)) continue;
    uplinks.insert(fault.suspects.begin(), fault.suspects.end());
    by_flows += fault.retests.empty() ? 0 : 1;
    symptoms.Add(fault.symptom);
    Absorb(fault, merged);
  }
  if (uplinks.size() < std::max(kFewestUplinks, fabric.node(leaf).links_out.size()) ||
      2 * by_flows <= uplinks.size())
    return;
  merged.members.assign(uplinks.begin(), uplinks.end());
  merged.symptom = symptoms.winner();
  std::erase_if(faults, is_own);
  faults.push_back(std::move(merged));
}

// Faults that name no one cable are the switch's, if all their flows crossed its faulty links.
void AbsorbVague(const Fabric& fabric, const Part& node, std::vector<Fault>& faults) {
  const auto found = std::ranges::find_if(faults, [&](const Fault& fault) {
    return !fault.elsewhere && fault.suspects == std::vector{node};
  });
  if (found == faults.end()) return;
  const Symptom symptom = found->symptom;
  const double severity = SeverityOf(*found);
  const std::vector<Part> cables = MembersOf(fabric, node);
  const auto crosses = [&](const Observation& retest) {
    return std::ranges::any_of(retest.route.out, [&](LinkId link) {
      return fabric.KindOf(link) != LinkKind::kOpaque &&
             std::ranges::count(cables, fabric.PartOf(link)) > 0;
    });
  };
  const auto is_owned = [&](const Fault& fault) {
    return (fault.elsewhere || fault.suspects.size() > 1) && fault.symptom == symptom &&
           !fault.retests.empty() && std::ranges::all_of(fault.retests, crosses) &&
           std::ranges::all_of(
               fault.members,
               [&](const Part& part) { return std::ranges::count(cables, part) > 0; }) &&
           !IsMuchWorse(fault.symptom, SeverityOf(fault), severity);
  };
  for (const Fault& fault : faults) {
    if (!is_owned(fault)) continue;
    Absorb(fault, *found);
    found->members.insert(found->members.end(), fault.members.begin(), fault.members.end());
  }
  std::erase_if(faults, is_owned);
}

}  // namespace

std::vector<Fault> MergeFaults(const Fabric& fabric, const std::vector<Fault>& faults,
                               const std::function<bool(const Part&)>& passed,
                               std::set<Part> alive) {
  std::vector<Fault> merged;
  Singles singles;

  for (const Fault& fault : faults) {
    // An MTU that was only read from a switch does not show that small packets pass.
    if (fault.symptom < Symptom::kBlackHole ||
        (fault.symptom == Symptom::kBlackHole && !fault.retests.empty()))
      alive.insert(fault.suspects.begin(), fault.suspects.end());
    if (!IsSingle(fault)) {
      merged.push_back(fault);
      continue;
    }
    const auto [first, end] = singles.equal_range(fault.suspects.front());
    const auto same = std::find_if(
        first, end, [&](const auto& single) { return single.second.symptom == fault.symptom; });
    if (same == end) {
      singles.emplace(fault.suspects.front(), fault);
    } else {
      Absorb(fault, same->second);
    }
  }

  // A switch that was convicted as a whole also owns those of its links that fell before it did.
  for (Fault& fault : merged) {
    if (IsAboveGroups(fault)) continue;
    std::erase_if(singles, [&](const auto& single) {
      const bool is_owned =
          single.second.symptom == fault.symptom &&
          std::ranges::count(fault.members, single.first) > 0 &&
          !IsMuchWorse(fault.symptom, SeverityOf(single.second), SeverityOf(fault));
      if (is_owned) Absorb(single.second, fault);
      return is_owned;
    });
  }

  // Rails, then switches, then hosts; and of each kind first the one with the most convicted parts.
  std::map<Part, int> counts;
  for (const auto& [part, fault] : singles) {
    for (const Part& whole : WholesOf(fabric, part)) ++counts[whole];
  }
  std::vector<std::tuple<Part::Kind, int, Part>> wholes;
  for (const auto& [whole, count] : counts) {
    if (count > 1) wholes.emplace_back(whole.kind, count, whole);
  }
  std::sort(wholes.rbegin(), wholes.rend());
  for (const auto& [kind, count, whole] : wholes) {
    const auto names_it = [&, part = whole](const Fault& fault) {
      return !fault.suspects.empty() && fault.suspects.front() == part;
    };
    const auto named = std::ranges::find_if(merged, names_it);
    if (named != merged.end() && !MostPortsShareAnother(fabric, whole, named->symptom, singles))
      continue;
    if (auto fault = MergeWhole(fabric, whole, singles, alive, passed))
      merged.push_back(*std::move(fault));
  }
  // A cable is repaired once, for its gravest symptom.
  for (auto& [part, fault] : singles) {
    if (merged.empty() || merged.back().suspects != fault.suspects) {
      merged.push_back(std::move(fault));
      continue;
    }
    if (fault.symptom > merged.back().symptom) std::swap(fault, merged.back());
    Absorb(fault, merged.back());
  }
  for (const auto& [kind, count, whole] : wholes) {
    if (kind != Part::Kind::kSwitch || fabric.node(whole.index).tier > 0) continue;
    AbsorbVague(fabric, whole, merged);
    MergeUplinks(fabric, whole.index, merged);
  }
  return merged;
}

}  // namespace railcheck
