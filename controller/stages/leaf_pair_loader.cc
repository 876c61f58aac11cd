#include "controller/stages/leaf_pair_loader.h"

#include <algorithm>
#include <cmath>

#include "controller/paths/pcie_load.h"
#include "controller/paths/round_builder.h"
#include "controller/paths/trace_plan.h"

namespace railcheck {
namespace {

constexpr int kSeveral = -2;

}  // namespace

LeafPairLoader::LeafPairLoader(const Fabric& fabric, PathCache& paths,
                               const std::vector<PortId>& senders,
                               const std::vector<PortId>& receivers,
                               std::function<bool(LinkId)> sound, int shift)
    : fabric_(&fabric),
      paths_(&paths),
      sound_(std::move(sound)),
      from_(fabric.port(senders.front()).leaf),
      to_(fabric.port(receivers.front()).leaf) {
  // Two leaves may serve the same hosts, so the pairing is shifted, and the same in both
  // directions.
  const std::vector<PortId>& lower = from_ < to_ ? senders : receivers;
  const std::vector<PortId>& higher = from_ < to_ ? receivers : senders;
  const size_t offset = 1 + shift % std::max<size_t>(1, higher.size() - 1);
  PcieLoad pcie(fabric);
  for (size_t i = 0; i < std::min(lower.size(), higher.size()); ++i) {
    const PortId a = lower[i];
    const PortId b = higher[(i + offset) % higher.size()];
    const double bps = std::min(fabric.port(a).rate_bps, fabric.port(b).rate_bps);
    if (!fabric.CanReach(a, b) || !pcie.Fits(a, b, bps)) continue;
    pcie.Add(a, b, bps);
    pairs_.push_back(from_ < to_ ? PortPair(a, b) : PortPair(b, a));
  }
  double slowest = fabric.spec().uplink_bps();
  for (const auto& [src, dst] : pairs_) slowest = std::min(slowest, RouteRate(fabric, {src, dst}));
  flows_per_link_ = std::ceil(fabric.spec().uplink_bps() * kFullLoad / slowest);
  offered_bps_ = fabric.spec().uplink_bps() / flows_per_link_;
}

bool LeafPairLoader::IsPinned() const {
  return std::ranges::any_of(
      pairs_, [&](const PortPair& pair) { return paths_->CanPin(pair.first, pair.second); });
}

bool LeafPairLoader::IsSound(const Path& path) const { return std::ranges::all_of(path, sound_); }

absl::Span<const LeafPairLoader::Use> LeafPairLoader::Crossing(LinkId link) const {
  const auto [first, last] =
      std::equal_range(uses_.begin(), uses_.end(), Use(link, 0),
                       [](const Use& a, const Use& b) { return a.first < b.first; });
  return {uses_.data() + (first - uses_.begin()), static_cast<size_t>(last - first)};
}

bool LeafPairLoader::CanLoadAny(const std::vector<bool>& owed) const {
  return std::ranges::any_of(uses_, [&](const Use& use) { return owed[use.first]; });
}

void LeafPairLoader::CollectCandidates() {
  candidates_.clear();
  uses_.clear();
  if (!IsPinned()) return;
  for (int pair = 0; pair < std::ssize(pairs_); ++pair) {
    const auto [src, dst] = pairs_[pair];
    const absl::Span<const FlowKey> returns = paths_->Between(dst, src);
    const auto back = std::ranges::find_if(
        returns, [&](const FlowKey& key) { return IsSound(paths_->PathOf(key)); });
    if (back == returns.end()) continue;
    for (const FlowKey& key : paths_->Between(src, dst)) {
      const Path path = paths_->PathOf(key);
      if (!IsSound(path)) continue;
      Path uplinks(path.begin() + 1, path.end() - 1);
      for (const LinkId link : uplinks) uses_.emplace_back(link, candidates_.size());
      candidates_.push_back({pair, {src, dst, key.label, back->label}, std::move(uplinks)});
    }
  }
  std::ranges::sort(uses_);
}

std::vector<LinkId> LeafPairLoader::Targets(const std::vector<bool>& owed, bool sending) const {
  std::vector<LinkId> links =
      sending ? fabric_->NextLinks(from_, to_) : fabric_->NextLinks(to_, from_);
  for (LinkId& link : links) link = sending ? link : Fabric::Opposite(link);
  std::erase_if(links, [&](LinkId link) { return !owed[link]; });
  return links;
}

void LeafPairLoader::Set(int pair, Placed placed, LinkLoads& loads) {
  if (placed_[pair].candidate != kNone) {
    for (const LinkId link : candidates_[placed_[pair].candidate].uplinks)
      loads[link] -= offered_bps_;
  }
  placed_[pair] = placed;
  if (placed.candidate != kNone) {
    for (const LinkId link : candidates_[placed.candidate].uplinks) loads[link] += offered_bps_;
  }
}

// The one pair whose flow must move for this candidate to fit; kNone if it fits; else kSeveral.
int LeafPairLoader::SoleBlocker(const Candidate& candidate, const LinkLoads& loads) const {
  int blocker = placed_[candidate.pair].candidate == kNone ? kNone : candidate.pair;
  const auto uses = [&](int pair, LinkId link) {
    if (placed_[pair].candidate == kNone) return false;
    const Path& path = candidates_[placed_[pair].candidate].uplinks;
    return std::ranges::find(path, link) != path.end();
  };
  for (const LinkId link : candidate.uplinks) {
    if ((loads[link] + offered_bps_) * kFullLoad <= fabric_->RateOf(link)) continue;
    for (int pair = 0; blocker == kNone && pair < std::ssize(placed_); ++pair) {
      if (uses(pair, link)) blocker = pair;
    }
    if (blocker == kNone || !uses(blocker, link)) return kSeveral;
  }
  return blocker;
}

// Puts one more flow on `target`, moving others along an augmenting path if it must.
bool LeafPairLoader::Augment(LinkId target, const std::vector<bool>& owed, LinkLoads& loads,
                             std::vector<bool>& moved) {
  absl::InlinedVector<std::pair<int, int>, 16> choices;  // The best first.
  for (const auto& [crossed, id] : Crossing(target)) {
    int gain = 0;  // Finishing a link that is partly filled beats starting on another.
    for (const LinkId link : candidates_[id].uplinks)
      gain += owed[link] ? 1 + (loads[link] > 1 ? 1 : 0) : 0;
    choices.emplace_back(-gain, id);
  }
  std::ranges::sort(choices);
  for (const auto& [rank, id] : choices) {
    if (SoleBlocker(candidates_[id], loads) != kNone) continue;
    Set(candidates_[id].pair, {id, target}, loads);
    return true;
  }
  for (const auto& [rank, id] : choices) {
    const int blocker = SoleBlocker(candidates_[id], loads);
    if (blocker < 0 || moved[blocker] || placed_[blocker].target == target) continue;
    moved[blocker] = true;
    const int pair = candidates_[id].pair;
    const Placed evicted = placed_[blocker];
    Set(blocker, {}, loads);
    Set(pair, {id, target}, loads);
    const bool was_moved = moved[pair];
    moved[pair] = true;
    if (Augment(evicted.target, owed, loads, moved)) return true;
    moved[pair] = was_moved;
    Set(pair, {}, loads);
    Set(blocker, evicted, loads);
  }
  return false;
}

void LeafPairLoader::Fill(LinkId target, const std::vector<bool>& owed, LinkLoads& loads) {
  if (!CanLoad(target)) return;
  while (loads[target] < fabric_->RateOf(target) * kFullLoad) {
    std::vector<bool> moved(pairs_.size());
    if (Augment(target, owed, loads, moved)) continue;
    // A link that is partly filled is not tested, so its ports are of more use elsewhere.
    for (int pair = 0; pair < std::ssize(placed_); ++pair) {
      if (placed_[pair].target == target) Set(pair, {}, loads);
    }
    return;
  }
}

bool LeafPairLoader::Place(const std::vector<bool>& owed, LinkLoads& loads) {
  placed_.assign(pairs_.size(), {});
  if (!std::exchange(knows_candidates_, true)) CollectCandidates();
  if (!IsPinned()) return true;
  size_t most_owed = 0;
  size_t most_filled = 0;
  for (const bool sending : {true, false}) {
    const std::vector<LinkId> targets = Targets(owed, sending);
    for (const LinkId link : targets) Fill(link, owed, loads);
    most_owed = std::max(most_owed, targets.size());
  }
  LinkId last = kNone;
  for (const auto& [link, candidate] : uses_) {
    // Spare ports go to the upper tiers.
    if (std::exchange(last, link) != link && owed[link]) Fill(link, owed, loads);
  }
  for (const bool sending : {true, false}) {
    const std::vector<LinkId> targets = Targets(owed, sending);
    const auto full = [&](LinkId link) { return loads[link] >= fabric_->RateOf(link) * kFullLoad; };
    most_filled = std::max<size_t>(most_filled, std::ranges::count_if(targets, full));
  }
  return most_filled >= std::min(most_owed, pairs_.size() / flows_per_link_);
}

void LeafPairLoader::Explore(bool forth, bool back, std::vector<FlowKey>& keys) {
  const size_t before = keys.size();
  const int links =
      std::max(fabric_->NextLinks(from_, to_).size(), fabric_->NextLinks(to_, from_).size());
  const int pairs = pairs_.size();
  const auto for_each_pair = [&](int labels) {
    return (labels * std::max(links * flows_per_link_, pairs) + pairs - 1) / pairs;
  };
  const auto explore = [&](PortId src, PortId dst, int more) {
    const int had = paths_->HandedOut(src, dst);
    const int wanted = std::clamp(had + for_each_pair(more), for_each_pair(kFirstLabels),
                                  for_each_pair(kMostLabels));
    for (int i = had; i < wanted; ++i) keys.push_back(paths_->FreshKey(src, dst));
  };
  for (const auto& [src, dst] : pairs_) {
    if (!paths_->CanPin(src, dst)) continue;
    explore(src, dst, forth ? kMoreLabels : 0);
    // These give the acknowledgements a known way back, and serve again in the opposite round.
    explore(dst, src, back ? kMoreLabels : 0);
  }
  if (keys.size() > before) knows_candidates_ = false;
}

std::vector<LeafPairLoader::Load> LeafPairLoader::Flows(uint64_t seed) const {
  std::vector<Load> flows;
  if (IsPinned()) {
    for (const Placed& placed : placed_) {
      if (placed.candidate != kNone)
        flows.push_back({candidates_[placed.candidate].connection, offered_bps_});
    }
    return flows;
  }
  const double capacity =
      std::min(fabric_->node(from_).uplink_capacity_bps, fabric_->node(to_).uplink_capacity_bps);
  for (const auto& [src, dst] : pairs_) {
    Connection connection = Connect(*fabric_, src, dst, seed);
    connection.spread = true;
    connection.queue_pairs = std::max(connection.queue_pairs, kSpreadQueuePairs);
    flows.push_back(
        {connection, std::min(RouteRate(*fabric_, connection), capacity / pairs_.size())});
  }
  return flows;
}

}  // namespace railcheck
