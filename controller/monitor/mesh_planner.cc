#include "controller/monitor/mesh_planner.h"

#include <algorithm>
#include <optional>

#include "absl/container/flat_hash_set.h"
#include "controller/paths/path_cache.h"

namespace railcheck {

namespace {

constexpr int kPartnersChosen = kPairsOfAPort / 2;
constexpr int kWantedCover = 3;
constexpr int kMostPairsOfAPort = 24;
// Labels for each of a leaf's uplinks: in one batch, and before the search for a path is given up.
constexpr int kLabelsAtOnce = 6;
constexpr int kMostLabels = 24;

bool IsUplink(const Fabric& fabric, LinkId link) {
  return fabric.KindOf(link) == LinkKind::kUplink;
}

// The leaves of one rail or plane, each with its ports.
using Ring = std::map<SwitchId, std::vector<PortId>>;

// The ports of the next leaf, or of one about half way round, so that the upper tiers are crossed.
const std::vector<PortId>& Along(const Ring& ring, SwitchId from, bool far) {
  const size_t step = !far ? 1 : ring.size() / 2 + (ring.size() > 2 ? 1 : 0);
  return std::next(ring.begin(),
                   (std::distance(ring.begin(), ring.find(from)) + step) % ring.size())
      ->second;
}

}  // namespace

// The paths that cross one link.
class MeshPlanner::LinkCover {
 public:
  void Add(const LeafPair& leaves) {
    if (paths_++ == 0) first_ = leaves;
    varied_ |= leaves != first_;
  }
  bool enough() const { return paths_ >= kWantedCover && varied_; }
  bool GainsBy(const LeafPair& leaves) const {
    return paths_ < kWantedCover || (!varied_ && leaves != first_);
  }

 private:
  int paths_ = 0;
  LeafPair first_;
  bool varied_ = false;
};

MeshPlanner::MeshPlanner(const Fabric& fabric, uint64_t seed)
    : fabric_(fabric),
      seed_(seed),
      live_(fabric.ports().size()),
      unpinned_(fabric.ports().size()),
      load_(fabric.ports().size()),
      paths_(std::make_unique<PathCache>(fabric, seed)),
      has_addresses_(KnowsSwitchAddresses(fabric)) {}

bool MeshPlanner::CanTrace(const FlowKey& key) const {
  return has_addresses_ && !fabric_.spec().adaptive_routing() && live_[key.src] && live_[key.dst] &&
         !unpinned_[key.src] && fabric_.port(key.src).keeps_label &&
         fabric_.UplinkHops(key.src, key.dst) > 0;
}

Path MeshPlanner::PathOf(const FlowKey& key) const {
  const Path* known = unpinned_[key.src] ? nullptr : paths_->Find(key);
  return known != nullptr ? *known : fabric_.UntracedPath(key.src, key.dst);
}

void MeshPlanner::Add(const ProbePair& probe_pair, bool added) {
  if (!probe_pairs_.emplace(probe_pair, added).second) return;
  ++load_[probe_pair.out.src];
  ++load_[probe_pair.out.dst];
}

void MeshPlanner::Remove(const std::function<bool(const ProbePair&, bool added)>& which) {
  std::erase_if(probe_pairs_, [&](const auto& entry) {
    if (!which(entry.first, entry.second)) return false;
    --load_[entry.first.out.src];
    --load_[entry.first.out.dst];
    return true;
  });
}

void MeshPlanner::SetLive(std::vector<bool> live) {
  live_ = std::move(live);
  // A port that comes back may be another NIC.
  for (size_t port = 0; port < live_.size(); ++port)
    unpinned_[port] = unpinned_[port] && live_[port];
  const bool pins = !fabric_.spec().adaptive_routing();  // A run may have found that out since.
  paths_->Forget([&](const FlowKey& key) { return !pins || !live_[key.src] || !live_[key.dst]; });
  Remove([&](const ProbePair& probe_pair, bool added) {
    return (added && !pins) || !live_[probe_pair.out.src] || !live_[probe_pair.out.dst];
  });
  AddBasicPairs();
}

bool MeshPlanner::Unpin(PortId port) {
  if (unpinned_[port]) return false;
  unpinned_[port] = true;
  Remove([&](const ProbePair& probe_pair, bool added) {
    return added && (probe_pair.out.src == port || probe_pair.out.dst == port);
  });
  return true;
}

PortId MeshPlanner::ChoosePartner(PortId port, const Ports& among,
                                  const std::set<PortId>& taken) const {
  const auto drawbacks = [&](PortId other) {
    return std::tuple(taken.contains(other), load_[other], Mix(port, other));
  };
  PortId best = kNone;
  for (const PortId other : among) {
    if (fabric_.CanReach(port, other) && load_[other] < kMostPairsOfAPort &&
        (best == kNone || drawbacks(other) < drawbacks(best)))
      best = other;
  }
  return best;
}

void MeshPlanner::AddBasicPairs() {
  std::map<std::pair<int, int>, Ring> rails;
  std::map<int, Ring> planes;
  for (PortId id = 0; id < std::ssize(live_); ++id) {
    if (!live_[id]) continue;
    const Port& port = fabric_.port(id);
    rails[{port.plane, port.rail}][port.leaf].push_back(id);
    planes[port.plane][port.leaf].push_back(id);
  }
  // Those that were made before the other leaves' agents came cross no uplink.
  Remove([&](const ProbePair& probe_pair, bool added) {
    const Port& port = fabric_.port(probe_pair.out.src);
    return !added && port.leaf != kNone && port.leaf == fabric_.port(probe_pair.out.dst).leaf &&
           rails[{port.plane, port.rail}].size() > 1;
  });
  std::vector<std::set<PortId>> partners(live_.size());
  std::vector<int> chosen(live_.size());
  for (const auto& [probe_pair, added] : probe_pairs_) {
    partners[probe_pair.out.src].insert(probe_pair.out.dst);
    partners[probe_pair.out.dst].insert(probe_pair.out.src);
    chosen[probe_pair.out.src] += added ? 0 : 1;
  }
  for (int turn = 0; turn < kPartnersChosen; ++turn) {
    for (PortId id = 0; id < std::ssize(live_); ++id) {
      if (!live_[id] || chosen[id] > turn) continue;
      const Port& port = fabric_.port(id);
      const Ring& rail = rails[{port.plane, port.rail}];
      const Ring& plane = planes[port.plane];
      // A rail of few leaves cannot tell by itself which of them has lost a link.
      const Ring& ring = std::ssize(rail) > turn + 1 || port.leaf == kNone ? rail : plane;
      PortId partner = ChoosePartner(id, Along(ring, port.leaf, turn > 0), partners[id]);
      if (partner == kNone)
        partner = ChoosePartner(id, Along(rail, port.leaf, false), partners[id]);
      if (partner == kNone) partner = ChoosePartner(id, plane.at(port.leaf), partners[id]);
      if (partner == kNone) continue;
      Add({NewKey(id, partner), NewKey(partner, id)}, /*added=*/false);
      partners[id].insert(partner);
      partners[partner].insert(id);
    }
  }
}

std::vector<MeshPlanner::LinkCover> MeshPlanner::Cover() const {
  std::vector<LinkCover> cover(fabric_.link_count());
  for (const auto& [probe_pair, added] : probe_pairs_) {
    for (const FlowKey& key : {probe_pair.out, probe_pair.back}) {
      for (const LinkId link : PathOf(key)) cover[link].Add(LeavesOf(fabric_, key));
    }
  }
  return cover;
}

void MeshPlanner::AddCoveringPairs(std::vector<LinkCover>& cover) {
  absl::flat_hash_set<FlowKey> used;
  for (const auto& [probe_pair, added] : probe_pairs_)
    used.insert({probe_pair.out, probe_pair.back});
  const auto lacks = [&](LinkId link) { return IsUplink(fabric_, link) && !cover[link].enough(); };
  std::map<LinkId, std::vector<FlowKey>> crossing;
  absl::flat_hash_map<uint64_t, std::vector<FlowKey>> between;
  paths_->ForEachTraced([&](const FlowKey& key, const Path& path) {
    if (path.empty() || !CanTrace(key) || used.contains(key)) return;
    between[PairKey(key.src, key.dst)].push_back(key);
    for (const LinkId link : path) {
      if (lacks(link)) crossing[link].push_back(key);
    }
  });
  const auto best_of = [&](const std::vector<FlowKey>& keys) {
    const auto merit = [&](const FlowKey& key) {
      const Path& path = *paths_->Find(key);
      return std::tuple(std::ranges::count_if(path, lacks), -load_[key.src] - load_[key.dst],
                        key.label, key.src, key.dst);
    };
    std::optional<FlowKey> best;
    for (const FlowKey& key : keys) {
      if (!used.contains(key) && std::max(load_[key.src], load_[key.dst]) < kMostPairsOfAPort &&
          (!best || merit(key) > merit(*best)))
        best = key;
    }
    return best;
  };
  for (auto& [link, keys] : crossing) {
    while (lacks(link)) {
      std::erase_if(keys, [&, at = link](const FlowKey& key) {
        return !cover[at].GainsBy(LeavesOf(fabric_, key));
      });
      const std::optional<FlowKey> out = best_of(keys);
      if (!out) break;
      const ProbePair probe_pair{
          *out, best_of(between[PairKey(out->dst, out->src)]).value_or(NewKey(out->dst, out->src))};
      Add(probe_pair, /*added=*/true);
      for (const FlowKey& key : {probe_pair.out, probe_pair.back}) {
        used.insert(key);
        for (const LinkId crossed : PathOf(key)) cover[crossed].Add(LeavesOf(fabric_, key));
      }
    }
  }
}

// Between the ports of the leaf's probe pairs, in turn.
void MeshPlanner::AddFreshKeys(SwitchId leaf, bool from_it, int count, std::vector<FlowKey>& keys) {
  std::vector<FlowKey> pairs;
  for (const auto& [probe_pair, added] : probe_pairs_) {
    for (const FlowKey& key : {probe_pair.out, probe_pair.back}) {
      if (!added && fabric_.port(from_it ? key.src : key.dst).leaf == leaf && CanTrace(key))
        pairs.push_back(key);
    }
  }
  for (int i = 0; i < count && !pairs.empty(); ++i) {
    const FlowKey& pair = pairs[Mix(seed_, labels_) % pairs.size()];
    keys.push_back(NewKey(pair.src, pair.dst));
  }
}

std::vector<SwitchId> MeshPlanner::LeavesBelow(SwitchId node) const {
  std::vector<SwitchId> leaves;
  for (SwitchId leaf = 0; leaf < std::ssize(fabric_.switches()); ++leaf) {
    if (fabric_.node(leaf).tier == 0 && fabric_.Distance(node, leaf) == fabric_.node(node).tier)
      leaves.push_back(leaf);
  }
  return leaves;
}

std::vector<FlowKey> MeshPlanner::NextTraces() {
  std::vector<FlowKey> keys;
  for (const auto& [probe_pair, added] : probe_pairs_) {
    for (const FlowKey& key : {probe_pair.out, probe_pair.back}) {
      if (CanTrace(key) && paths_->EndOf(key) == TraceEnd::kUntried) keys.push_back(key);
    }
  }
  if (!keys.empty()) return keys;

  std::vector<LinkCover> cover = Cover();
  AddCoveringPairs(cover);
  std::set<std::pair<SwitchId, bool>> lacking;  // A switch, and whether it is its way up.
  for (LinkId link = 0; link < fabric_.link_count(); ++link) {
    if (IsUplink(fabric_, link) && !cover[link].enough())
      lacking.emplace(fabric_.uplinks()[fabric_.PartOf(link).index].lower, Fabric::LeadsUp(link));
  }
  std::set<std::pair<SwitchId, bool>> wanting;
  for (const auto& [node, upward] : lacking) {
    for (const SwitchId leaf : LeavesBelow(node)) wanting.emplace(leaf, upward);
  }
  std::map<std::pair<SwitchId, bool>, int> tried;
  paths_->ForEachTraced([&](const FlowKey& key, const Path& /*path*/) {
    ++tried[{fabric_.port(key.src).leaf, true}];
    ++tried[{fabric_.port(key.dst).leaf, false}];
  });
  for (const auto& [leaf, from_it] : wanting) {
    const int uplinks = fabric_.node(leaf).links_out.size();
    if (tried[{leaf, from_it}] < kMostLabels * uplinks)
      AddFreshKeys(leaf, from_it, kLabelsAtOnce * uplinks, keys);
  }
  for (const auto& [probe_pair, added] : probe_pairs_) {
    if (CanTrace(probe_pair.back) && paths_->EndOf(probe_pair.back) == TraceEnd::kUntried)
      keys.push_back(probe_pair.back);
  }
  return keys;
}

std::vector<FlowKey> MeshPlanner::RefreshTraces(const std::set<UplinkId>& missing) {
  std::set<SwitchId> deprived;
  for (const UplinkId uplink : missing) {
    for (const SwitchId leaf : LeavesBelow(fabric_.uplinks()[uplink].lower)) deprived.insert(leaf);
  }
  std::vector<FlowKey> keys;
  std::vector<bool> witnessed(fabric_.link_count());
  for (const auto& [probe_pair, added] : probe_pairs_) {
    for (const FlowKey& key : {probe_pair.out, probe_pair.back}) {
      if (!CanTrace(key)) continue;
      const Path* path = paths_->Find(key);
      // The path of a key whose traces died may have been mended.
      bool wanted = path == nullptr && (deprived.contains(fabric_.port(key.src).leaf) ||
                                        Mix(++labels_, key.label) % 64 == 0);
      for (size_t i = 0; path != nullptr && i < path->size(); ++i) {
        const LinkId link = (*path)[i];
        if (!IsUplink(fabric_, link) || !Fabric::LeadsUp(link) || witnessed[link]) continue;
        witnessed[link] = wanted = true;
      }
      if (wanted) keys.push_back(key);
    }
  }
  std::vector<FlowKey> scouts;
  for (const SwitchId leaf : deprived)
    AddFreshKeys(leaf, /*from_it=*/true, fabric_.node(leaf).links_out.size(), scouts);
  keys.insert(keys.end(), scouts.begin(), scouts.end());
  scouts_ = {scouts.begin(), scouts.end()};
  missing_ = missing;
  return keys;
}

void MeshPlanner::ForgetAround(const std::set<SwitchId>& leaves) {
  const auto is_around = [&](const FlowKey& key) {
    return leaves.contains(fabric_.port(key.src).leaf) ||
           leaves.contains(fabric_.port(key.dst).leaf);
  };
  paths_->Forget(is_around);
  Remove(
      [&](const ProbePair& probe_pair, bool added) { return added && is_around(probe_pair.out); });
}

bool MeshPlanner::Learn(const std::vector<Trace>& traces) {
  std::set<SwitchId> rerouted;
  bool is_news = false;
  for (const Trace& trace : traces) {
    const FlowKey& key = trace.key;
    const Path path = paths_->PathShownBy(trace);
    if (path.empty()) continue;
    const Path* known = paths_->Find(key);
    const bool is_back = known == nullptr && std::ranges::any_of(path, [&](LinkId link) {
                           return IsUplink(fabric_, link) && Fabric::LeadsUp(link) &&
                                  missing_.contains(fabric_.PartOf(link).index);
                         });
    is_news |= known == nullptr && !scouts_.contains(key);
    // A switch that gains or loses a link hashes most of its flows anew.
    if (is_back || (known != nullptr && *known != path))
      rerouted.insert(fabric_.port(key.src).leaf);
  }
  if (!rerouted.empty()) ForgetAround(rerouted);
  for (const Trace& trace : traces) {
    // Some of a batch that showed a change were sent before it.
    const auto [from, to] = LeavesOf(fabric_, trace.key);
    if (!rerouted.contains(from) && !rerouted.contains(to) && !scouts_.contains(trace.key)) {
      if (!paths_->LearnIfForced(trace.key)) paths_->Learn(trace);
    }
  }
  scouts_.clear();
  missing_.clear();
  return is_news || !rerouted.empty();
}

}  // namespace railcheck
