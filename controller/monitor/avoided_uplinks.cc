#include "controller/monitor/avoided_uplinks.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "common/text.h"

namespace railcheck {

namespace {

// Chance avoids a link that this many traces should have crossed once in 60 million times.
constexpr double kCertainlyAvoided = 18;
constexpr size_t kFewestLinksOfADeadSwitch = 3;

std::set<SwitchId> OnTheWayUp(const Fabric& fabric, const LeafPair& leaves) {
  std::set<SwitchId> nodes = {leaves.first};
  for (std::vector<SwitchId> next = {leaves.first}; !next.empty();) {
    const SwitchId at = next.back();
    next.pop_back();
    for (const LinkId link : fabric.NextLinks(at, leaves.second)) {
      if (Fabric::LeadsUp(link) && nodes.insert(fabric.To(link)).second)
        next.push_back(fabric.To(link));
    }
  }
  return nodes;
}

// Of the upward choices.
struct Crossings {
  std::vector<int> crossed;                           // By link.
  std::map<LinkId, std::map<SwitchId, double>> owed;  // By link, and the leaf that they went to.
  std::map<SwitchId, int> shown;                      // By the switch that chose.
  // Those that showed nothing and lose nothing, by each switch that may have chosen.
  std::map<SwitchId, int> unshown;
};

Crossings CountCrossings(const Fabric& fabric, const PathCache& paths,
                         const std::set<SwitchId>& losing) {
  struct Traced {
    std::map<SwitchId, int> choices;
    int unshown = 0;
  };
  Crossings crossings{.crossed = std::vector<int>(fabric.link_count())};
  std::map<LeafPair, Traced> by_leaves;
  paths.ForEachTraced([&](const FlowKey& key, const Path& path) {
    Traced& traced = by_leaves[LeavesOf(fabric, key)];
    traced.unshown += path.empty() ? 1 : 0;
    for (const LinkId link : path) {
      if (fabric.KindOf(link) != LinkKind::kUplink || !Fabric::LeadsUp(link)) continue;
      ++crossings.crossed[link];
      ++crossings.shown[fabric.From(link)];
      ++traced.choices[fabric.From(link)];
    }
  });
  for (auto& [leaves, traced] : by_leaves) {
    auto& [choices, unshown] = traced;
    if (unshown > 0) choices[leaves.first] += unshown;
    if (unshown > 0 && !losing.contains(leaves.first)) {
      for (const SwitchId node : OnTheWayUp(fabric, leaves)) crossings.unshown[node] += unshown;
    }
    for (const auto& [at, count] : choices) {
      const std::vector<LinkId> links = fabric.NextLinks(at, leaves.second);
      for (const LinkId link : links)
        crossings.owed[link][leaves.second] += 1.0 * count / links.size();
    }
  }
  return crossings;
}

Observation Avoided(std::vector<Part> parts, int traces) {
  return {.parts = std::move(parts),
          .problem = absl::StrCat("none of ", Count(traces, "traced path"), " crossed it"),
          .grade = {Symptom::kUnreachable}};
}

}  // namespace

std::vector<Observation> AvoidedUplinks(const Fabric& fabric, const PathCache& paths,
                                        const std::set<SwitchId>& losing) {
  Crossings crossings = CountCrossings(fabric, paths, losing);
  const auto owed = [&](LinkId link, const std::set<SwitchId>& but) {
    double sum = 0;
    for (const auto& [leaf, share] : crossings.owed[link]) sum += but.contains(leaf) ? 0 : share;
    return sum;
  };
  std::map<SwitchId, std::vector<LinkId>> by_upper;
  std::set<SwitchId> reached;
  for (const auto& [link, shares] : crossings.owed) {
    const SwitchId lower = fabric.From(link);
    const double expected = owed(link, {});
    if (crossings.crossed[link] > 0) {
      reached.insert(fabric.To(link));
    } else if (expected >= kCertainlyAvoided && crossings.shown[lower] > 0 &&
               crossings.unshown[lower] < expected / 4) {
      by_upper[fabric.To(link)].push_back(link);
    }
  }
  std::vector<Observation> avoided;
  for (const auto& [upper, links] : by_upper) {
    const int traces = crossings.shown[fabric.From(links.front())];
    if (!reached.contains(upper) && links.size() >= kFewestLinksOfADeadSwitch) {
      avoided.push_back(Avoided({Part::Switch(upper)}, traces));
      continue;
    }
    // Routes also keep away from a sound link when the way down from its far end is broken.
    std::set<SwitchId> cut_off;
    for (const LinkId link : links) cut_off.insert(fabric.From(link));
    std::vector<Part> doubtful;
    const size_t before = avoided.size();
    for (const LinkId link : links) {
      if (owed(link, cut_off) >= kCertainlyAvoided / 3) {
        avoided.push_back(Avoided({fabric.PartOf(link)}, crossings.shown[fabric.From(link)]));
      } else {
        doubtful.push_back(fabric.PartOf(link));
      }
    }
    if (avoided.size() == before) avoided.push_back(Avoided(std::move(doubtful), traces));
  }
  return avoided;
}

}  // namespace railcheck
