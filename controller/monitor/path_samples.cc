#include "controller/monitor/path_samples.h"

#include <algorithm>

namespace railcheck {

namespace {

// Chance avoids a link that this many traces should have crossed once in 60 million times.
constexpr double kCertainlyAvoided = 18;
constexpr size_t kFewestLinksOfADeadSwitch = 3;

std::set<SwitchId> OnTheWayUp(const Fabric& fabric, const PathSamples::LeafPair& leaves) {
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

}  // namespace

// Of the upward choices.
struct PathSamples::Crossings {
  std::vector<int> crossed;                           // By link.
  std::map<LinkId, std::map<SwitchId, double>> owed;  // By link, and the leaf that they went to.
  std::map<SwitchId, int> shown;                      // By the switch that chose.
  // Those that showed nothing and lose nothing, by each switch that may have chosen.
  std::map<SwitchId, int> unshown;
};

void PathSamples::Add(const FlowKey& key, Path path) {
  Path& known = samples_[LeavesOf(key)][key];
  if (!path.empty()) known = std::move(path);
}

const Path* PathSamples::Find(const FlowKey& key) const {
  const auto bucket = samples_.find(LeavesOf(key));
  if (bucket == samples_.end()) return nullptr;
  const auto found = bucket->second.find(key);
  return found == bucket->second.end() || found->second.empty() ? nullptr : &found->second;
}

bool PathSamples::WasTried(const FlowKey& key) const {
  const auto bucket = samples_.find(LeavesOf(key));
  return bucket != samples_.end() && bucket->second.contains(key);
}

void PathSamples::KeepBetween(const std::vector<bool>& ports) {
  for (auto& [leaves, paths] : samples_) {
    absl::erase_if(paths, [&](const auto& sample) {
      return !ports[sample.first.src] || !ports[sample.first.dst];
    });
  }
}

PathSamples::Crossings PathSamples::Count(const std::set<SwitchId>& losing) const {
  Crossings tally{.crossed = std::vector<int>(fabric_.link_count())};
  for (const auto& [leaves, paths] : samples_) {
    std::map<SwitchId, int> choices;
    int unshown = 0;
    for (const auto& [key, path] : paths) {
      unshown += path.empty() ? 1 : 0;
      for (const LinkId link : path) {
        if (fabric_.KindOf(link) != LinkKind::kUplink || !Fabric::LeadsUp(link)) continue;
        ++tally.crossed[link];
        ++tally.shown[fabric_.From(link)];
        ++choices[fabric_.From(link)];
      }
    }
    if (unshown > 0) choices[leaves.first] += unshown;
    if (unshown > 0 && !losing.contains(leaves.first)) {
      for (const SwitchId node : OnTheWayUp(fabric_, leaves)) tally.unshown[node] += unshown;
    }
    for (const auto& [at, count] : choices) {
      const std::vector<LinkId> links = fabric_.NextLinks(at, leaves.second);
      for (const LinkId link : links) tally.owed[link][leaves.second] += 1.0 * count / links.size();
    }
  }
  return tally;
}

std::vector<PathSamples::Avoidance> PathSamples::Avoided(const std::set<SwitchId>& losing) const {
  Crossings tally = Count(losing);
  const auto owed = [&](LinkId link, const std::set<SwitchId>& but) {
    double sum = 0;
    for (const auto& [leaf, share] : tally.owed[link]) sum += but.contains(leaf) ? 0 : share;
    return sum;
  };
  std::map<SwitchId, std::vector<LinkId>> by_upper;
  std::set<SwitchId> reached;
  for (const auto& [link, shares] : tally.owed) {
    const SwitchId lower = fabric_.From(link);
    const double expected = owed(link, {});
    if (tally.crossed[link] > 0) {
      reached.insert(fabric_.To(link));
    } else if (expected >= kCertainlyAvoided && tally.shown[lower] > 0 &&
               tally.unshown[lower] < expected / 4) {
      by_upper[fabric_.To(link)].push_back(link);
    }
  }
  std::vector<Avoidance> avoided;
  for (const auto& [upper, links] : by_upper) {
    const int traces = tally.shown[fabric_.From(links.front())];
    if (!reached.contains(upper) && links.size() >= kFewestLinksOfADeadSwitch) {
      avoided.push_back({{Part::Switch(upper)}, traces});
      continue;
    }
    // Routes also keep away from a sound link when the way down from its far end is broken.
    std::set<SwitchId> cut_off;
    for (const LinkId link : links) cut_off.insert(fabric_.From(link));
    Avoidance doubtful{.traces = traces};
    const size_t before = avoided.size();
    for (const LinkId link : links) {
      if (owed(link, cut_off) >= kCertainlyAvoided / 3) {
        avoided.push_back({{fabric_.PartOf(link)}, tally.shown[fabric_.From(link)]});
      } else {
        doubtful.suspects.push_back(fabric_.PartOf(link));
      }
    }
    if (avoided.size() == before) avoided.push_back(std::move(doubtful));
  }
  return avoided;
}

}  // namespace railcheck
