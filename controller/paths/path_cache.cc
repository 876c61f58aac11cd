#include "controller/paths/path_cache.h"

#include <algorithm>
#include <map>

namespace railcheck {
namespace {

// After this many traces from a leaf, and none pinned, it is not worth sending more.
constexpr int kHopelessTraces = 48;
constexpr size_t kMostDeadLeaves = 2;

using Responders = std::vector<Responder>;
using Paths = absl::InlinedVector<Path, 2>;

// Finds up to two paths of uplinks that fit what answered at each hop.
class PathSearch {
 public:
  PathSearch(const Fabric& fabric, SwitchId from, SwitchId to, Responders hops)
      : fabric_(fabric), to_(to), hops_(std::move(hops)) {
    hops_.resize(fabric.Distance(from, to));
    Extend(from);
  }

  const Paths& found() const { return found_; }

 private:
  void Follow(SwitchId at, LinkId link) {
    const SwitchId next = fabric_.To(link);
    if (found_.size() > 1 || fabric_.From(link) != at ||
        fabric_.Distance(next, to_) != fabric_.Distance(at, to_) - 1) {
      return;
    }
    path_.push_back(link);
    Extend(next);
    path_.pop_back();
  }

  void Extend(SwitchId at) {
    if (at == to_) {
      found_.push_back(path_);
      return;
    }
    const size_t step = path_.size();
    if (hops_[step].inbound != kNone) return Follow(at, hops_[step].inbound);
    const LinkId onward = step + 1 < hops_.size() ? hops_[step + 1].inbound : kNone;
    const SwitchId next =
        hops_[step].node == kNone && onward != kNone ? fabric_.From(onward) : hops_[step].node;
    for (const LinkId link : fabric_.node(at).links_out) {
      if (next == kNone || fabric_.To(link) == next) Follow(at, link);
    }
  }

  const Fabric& fabric_;
  SwitchId to_;
  Responders hops_;
  Path path_;
  Paths found_;
};

Responders RespondersOf(const Fabric& fabric, const Trace& trace) {
  Responders hops;
  for (const std::string& address : trace.hops)
    hops.push_back(address.empty() ? Responder() : fabric.FindResponder(address));
  return hops;
}

Paths PathsFitting(const Fabric& fabric, const FlowKey& key, Responders hops) {
  const SwitchId from = fabric.port(key.src).leaf;
  const SwitchId to = fabric.port(key.dst).leaf;
  if (!fabric.spec().routing().answers_from_exit()) {
    if (Paths paths = PathSearch(fabric, from, to, hops).found(); !paths.empty()) return paths;
  }
  // Some switches answer from the port by which the answer leaves, which names only the switch.
  for (Responder& hop : hops) hop.inbound = kNone;
  return PathSearch(fabric, from, to, hops).found();
}

Path WithPorts(const FlowKey& key, const Path& uplinks) {
  Path path = {Fabric::Sending(key.src)};
  path.insert(path.end(), uplinks.begin(), uplinks.end());
  path.push_back(Fabric::Receiving(key.dst));
  return path;
}

}  // namespace

bool KnowsSwitchAddresses(const Fabric& fabric) {
  return !fabric.spec().switch_addresses().empty() ||
         std::ranges::any_of(fabric.uplinks(), [&](const Uplink& uplink) {
           const v1::CableSpec& cable = fabric.spec().cables(uplink.cable);
           return !cable.a().ip().empty() || !cable.z().ip().empty();
         });
}

PathCache::PathCache(const Fabric& fabric, uint64_t seed)
    : fabric_(fabric),
      seed_(seed),
      has_addresses_(KnowsSwitchAddresses(fabric)),
      ways_(fabric.switches().size()),
      crossing_(fabric.link_count()),
      switches_(fabric.switches().size()),
      crossed_(fabric) {}

bool PathCache::IsForced(SwitchId from, SwitchId to) const {
  std::vector<Ways>& ways = ways_[to];
  ways.resize(fabric_.switches().size());
  if (ways[from] == Ways::kUnknown) {
    const std::vector<LinkId> next = fabric_.NextLinks(from, to);
    const bool one = from == to || (next.size() == 1 && IsForced(fabric_.To(next.front()), to));
    ways[from] = one ? Ways::kOne : Ways::kOther;
  }
  return ways[from] == Ways::kOne;
}

bool PathCache::CanPin(PortId src, PortId dst) const {
  if (fabric_.UplinkHops(src, dst) <= 0) return false;
  const Port& from = fabric_.port(src);
  const Port& to = fabric_.port(dst);
  if (IsForced(from.leaf, to.leaf)) return true;
  const auto hopeless = [&](SwitchId leaf) {
    return switches_[leaf].pinned == 0 && switches_[leaf].unpinned >= kHopelessTraces;
  };
  return has_addresses_ && !fabric_.RoutesAdaptively(src, dst) && from.keeps_label &&
         to.keeps_label && !hopeless(from.leaf) && !hopeless(to.leaf);
}

bool PathCache::LearnIfForced(const FlowKey& key) {
  const SwitchId from = fabric_.port(key.src).leaf;
  const SwitchId to = fabric_.port(key.dst).leaf;
  if (!IsForced(from, to)) return false;
  Record(key,
         {TraceEnd::kPinned, WithPorts(key, PathSearch(fabric_, from, to, {}).found().front())});
  return true;
}

Path PathCache::PathShownBy(const Trace& trace) const {
  const Paths paths = PathsFitting(fabric_, trace.key, RespondersOf(fabric_, trace));
  return paths.size() == 1 ? WithPorts(trace.key, paths.front()) : Path();
}

bool PathCache::StraysFrom(const Trace& trace, const Path& path) const {
  const Responders hops = RespondersOf(fabric_, trace);
  for (size_t i = 0; i < hops.size(); ++i) {
    const auto [node, inbound] = hops[i];
    const LinkId link = path[i + 1];
    if (node != kNone && node != fabric_.To(link)) return true;
    if (!fabric_.spec().routing().answers_from_exit() && inbound != kNone && inbound != link &&
        fabric_.From(inbound) == fabric_.From(link))
      return true;
  }
  return false;
}

int PathCache::WaysAlong(const Path& path) const {
  const SwitchId leaf = fabric_.port(fabric_.PartOf(path.back()).index).leaf;
  size_t ways = 1;
  for (size_t i = 1; i + 1 < path.size(); ++i)
    ways *= fabric_.NextLinks(fabric_.From(path[i]), leaf).size();
  return static_cast<int>(ways);
}

void PathCache::Forget(absl::FunctionRef<bool(const FlowKey&)> which) {
  absl::erase_if(entries_, [&](const auto& entry) {
    if (!which(entry.first)) return false;
    --CountOf(entry.first, entry.second.end);
    return true;
  });
  for (auto& [pair, keys] : between_) std::erase_if(keys, which);
  for (std::vector<FlowKey>& keys : crossing_) std::erase_if(keys, which);
}

bool PathCache::IsComplete(const Trace& trace) const {
  const SwitchId from = fabric_.port(trace.key.src).leaf;
  const SwitchId to = fabric_.port(trace.key.dst).leaf;
  const Responders hops = RespondersOf(fabric_, trace);
  if (hops.size() < 2 || hops.back().node != to) return false;
  const size_t top = hops.size() / 2 - 1;
  const SwitchId node = hops[top].node;
  return node != kNone && fabric_.Distance(node, from) == static_cast<int>(top) + 1 &&
         fabric_.Distance(node, to) == static_cast<int>(hops.size() - top) - 1 &&
         IsForced(node, from) && IsForced(node, to);
}

void PathCache::Learn(const Trace& trace) {
  const SwitchId from = fabric_.port(trace.key.src).leaf;
  const Responders hops = RespondersOf(fabric_, trace);
  crossed_.Note(trace.key.src, hops);
  bool stranger = false;
  for (size_t i = 0; i < hops.size(); ++i) {
    if (hops[i].node != kNone) switches_[hops[i].node].has_answered = true;
    stranger = stranger || (!trace.hops[i].empty() && hops[i].node == kNone);
  }
  const Paths paths = PathsFitting(fabric_, trace.key, hops);
  Entry entry;
  if (trace.hops.empty()) {
    entry.end = TraceEnd::kFailed;
  } else if (paths.size() == 1) {
    entry = {TraceEnd::kPinned, WithPorts(trace.key, paths.front())};
  } else {
    const bool died = trace.hops.back().empty() && !stranger && !paths.empty();
    entry.end = died ? TraceEnd::kDied : TraceEnd::kAnonymous;
  }
  SwitchRecord& record = switches_[from];
  // Traces that get past the first choice and then vanish may only show that the far leaf is dead.
  const bool far_leaf_silent = entry.end == TraceEnd::kDied && !trace.hops.front().empty();
  if (far_leaf_silent) record.silent_leaves.insert(fabric_.port(trace.key.dst).leaf);
  if (!far_leaf_silent || record.silent_leaves.size() > kMostDeadLeaves)
    ++(entry.end == TraceEnd::kPinned ? record.pinned : record.unpinned);
  Record(trace.key, std::move(entry));
}

int& PathCache::CountOf(const FlowKey& key, TraceEnd end) {
  return endings_[{fabric_.port(key.src).leaf, fabric_.port(key.dst).leaf}][key.src]
                 [static_cast<int>(end)];
}

void PathCache::Record(const FlowKey& key, Entry entry) {
  Entry& known = entries_[key];
  if (known.end == TraceEnd::kPinned) {
    if (entry.end != TraceEnd::kPinned || entry.path == known.path) return;
    for (const LinkId link : known.path) std::erase(crossing_[link], key);
  } else if (entry.end == TraceEnd::kPinned) {
    between_[PairKey(key.src, key.dst)].push_back(key);
  }
  for (const LinkId link : entry.path) crossing_[link].push_back(key);
  if (known.end != TraceEnd::kUntried) --CountOf(key, known.end);
  ++CountOf(key, entry.end);
  known = std::move(entry);
}

TraceEnd PathCache::EndOf(const FlowKey& key) const {
  const auto found = entries_.find(key);
  return found == entries_.end() ? TraceEnd::kUntried : found->second.end;
}

const Path* PathCache::Find(const FlowKey& key) const {
  const auto found = entries_.find(key);
  return found != entries_.end() && found->second.end == TraceEnd::kPinned ? &found->second.path
                                                                           : nullptr;
}

void PathCache::ForEachTraced(absl::FunctionRef<void(const FlowKey&, const Path&)> visit) const {
  for (const auto& [key, entry] : entries_) visit(key, entry.path);
}

Path PathCache::PathOf(const FlowKey& key) const {
  const Path* known = Find(key);
  return known != nullptr ? *known : fabric_.UntracedPath(key.src, key.dst);
}

Route PathCache::RouteOf(const Connection& connection) const {
  const PortId src = connection.src;
  const PortId dst = connection.dst;
  if (connection.spread) {
    return {connection, fabric_.UntracedPath(src, dst), fabric_.UntracedPath(dst, src)};
  }
  return {connection, PathOf({src, dst, connection.src_label}),
          PathOf({dst, src, connection.dst_label})};
}

bool PathCache::WantsTracing(const Connection& connection, std::vector<FlowKey>& keys) const {
  if (connection.spread || !CanPin(connection.src, connection.dst)) return false;
  const size_t before = keys.size();
  for (const Connection& way : {connection, connection.Reversed()}) {
    const FlowKey key = {way.src, way.dst, way.src_label};
    if (EndOf(key) == TraceEnd::kUntried) keys.push_back(key);
  }
  return keys.size() > before;
}

absl::Span<const FlowKey> PathCache::Between(PortId src, PortId dst) const {
  const auto found = between_.find(PairKey(src, dst));
  if (found == between_.end()) return {};
  return found->second;
}

FlowKey PathCache::FreshKey(PortId src, PortId dst) {
  // A stride with no factor in common with the range visits every label before it repeats one.
  constexpr uint64_t kStride = 7919;
  const uint64_t pair = PairKey(src, dst);
  return {src, dst, FlowLabel(Mix(seed_, pair) % kFlowLabels + kStride * handed_out_[pair]++)};
}

int PathCache::HandedOut(PortId src, PortId dst) const {
  const auto found = handed_out_.find(PairKey(src, dst));
  return found == handed_out_.end() ? 0 : found->second;
}

bool PathCache::HasKnownWay(SwitchId from, SwitchId to) const {
  return from == to || std::ranges::any_of(fabric_.NextLinks(from, to), [&](LinkId link) {
           return !crossing_[link].empty() && HasKnownWay(fabric_.To(link), to);
         });
}

double PathCache::ShareCrossing(SwitchId from, SwitchId to, LinkId link, bool known_ways) const {
  if (known_ways && !HasKnownWay(fabric_.To(link), to)) return 0;
  std::map<SwitchId, double> front = {{from, 1.0}};
  while (!front.empty()) {
    std::map<SwitchId, double> next;
    for (const auto& [at, share] : front) {
      const std::vector<LinkId> choices = fabric_.NextLinks(at, to);
      for (const LinkId choice : choices) {
        if (choice == link) return share / choices.size();
        // Only switches on the way to the link matter.
        const SwitchId node = fabric_.To(choice);
        const bool leads_there =
            node == fabric_.From(link) ||
            fabric_.Distance(node, to) > fabric_.Distance(fabric_.From(link), to);
        if (leads_there && (!known_ways || !crossing_[choice].empty()))
          next[node] += share / choices.size();
      }
    }
    front = std::move(next);
  }
  return 0;
}

}  // namespace railcheck
