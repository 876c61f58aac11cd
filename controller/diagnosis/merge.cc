#include "controller/diagnosis/merge.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <tuple>

namespace railcheck {
namespace {

using Singles = std::map<Part, Fault>;

bool IsSingle(const Fault& fault) {
  return fault.suspects.size() == 1 && fault.members == fault.suspects;
}

void Absorb(const Fault& from, Fault& into) {
  into.facts.insert(into.facts.end(), from.facts.begin(), from.facts.end());
  into.retests.insert(into.retests.end(), from.retests.begin(), from.retests.end());
  into.upward |= from.upward;
  into.downward |= from.downward;
}

// Two bad cables on one switch are likelier than a bad switch, unless nothing at all gets through.
size_t FewestMembers(const Part& whole, Symptom symptom) {
  if (whole.kind == Part::Kind::kHost) return 2;
  return whole.kind == Part::Kind::kSwitch && symptom == Symptom::kUnreachable ? 2 : 3;
}

bool IsOneLeaf(const Fabric& fabric, const std::vector<Part>& ports) {
  const SwitchId leaf = fabric.port(ports.front().index).leaf;
  return leaf != kNone && std::all_of(ports.begin(), ports.end(), [&](const Part& port) {
           return fabric.port(port.index).leaf == leaf;
         });
}

// Takes the whole's members out of `singles` if they can be told as one fault.
std::optional<Fault> MergeWhole(const Fabric& fabric, const Part& whole, Singles& singles,
                                const std::function<bool(const Part&)>& passed) {
  std::map<Symptom, std::vector<Part>> by_symptom;
  for (const Part& member : MembersOf(fabric, whole)) {
    if (const auto found = singles.find(member); found != singles.end()) {
      by_symptom[found->second.symptom].push_back(member);
    } else if (passed(member)) {
      return std::nullopt;
    }
  }
  if (by_symptom.empty()) return std::nullopt;
  const auto& commonest = *std::max_element(
      by_symptom.begin(), by_symptom.end(),
      [](const auto& a, const auto& b) { return a.second.size() < b.second.size(); });
  // One that is much worse than the others has a fault of its own.
  std::vector<Part> members = commonest.second;
  std::vector<double> severities;
  severities.reserve(members.size());
  for (const Part& member : members) severities.push_back(SeverityOf(singles.at(member)));
  std::sort(severities.begin(), severities.end());
  std::erase_if(members, [&](const Part& member) {
    return IsMuchWorse(commonest.first, SeverityOf(singles.at(member)),
                       severities[(severities.size() - 1) / 2]);
  });
  if (members.size() < FewestMembers(whole, commonest.first)) return std::nullopt;
  if (whole.kind == Part::Kind::kRail && IsOneLeaf(fabric, members)) return std::nullopt;

  Fault merged{.suspects = {whole}, .members = members, .symptom = commonest.first};
  if (whole.kind == Part::Kind::kSwitch && members.size() == 2) {
    merged.suspects.insert(merged.suspects.end(), members.begin(), members.end());
  }
  for (const Part& member : members) Absorb(singles.extract(member).mapped(), merged);
  return merged;
}

}  // namespace

std::vector<Fault> MergeFaults(const Fabric& fabric, const std::vector<Fault>& faults,
                               const std::function<bool(const Part&)>& passed) {
  std::vector<Fault> merged;
  Singles singles;
  for (const Fault& fault : faults) {
    if (!IsSingle(fault)) {
      merged.push_back(fault);
      continue;
    }
    const auto [known, added] = singles.emplace(fault.suspects.front(), fault);
    if (added) continue;
    Fault milder = fault;
    if (milder.symptom > known->second.symptom) std::swap(milder, known->second);
    Absorb(milder, known->second);
  }

  // A switch that was convicted as a whole also owns those of its links that fell before it did.
  for (Fault& fault : merged) {
    for (const Part& member : fault.members) {
      const auto found = singles.find(member);
      if (found == singles.end() || found->second.symptom != fault.symptom ||
          IsMuchWorse(fault.symptom, SeverityOf(found->second), SeverityOf(fault)))
        continue;
      Absorb(found->second, fault);
      singles.erase(found);
    }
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
    if (auto fault = MergeWhole(fabric, whole, singles, passed))
      merged.push_back(*std::move(fault));
  }
  for (auto& [part, fault] : singles) merged.push_back(std::move(fault));
  return merged;
}

}  // namespace railcheck
