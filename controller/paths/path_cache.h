#ifndef RAILCHECK_CONTROLLER_PATHS_PATH_CACHE_H_
#define RAILCHECK_CONTROLLER_PATHS_PATH_CACHE_H_

#include <array>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "controller/model/trace.h"
#include "controller/paths/crossed_links.h"
#include "controller/paths/link_reservations.h"
#include "controller/topology/fabric.h"

namespace railcheck {

enum class TraceEnd : uint8_t {
  kUntried,
  kPinned,     // Exactly one path fits the answers.
  kDied,       // The packets vanished before a choice of links.
  kAnonymous,  // The packets got through, but the answers do not say by which links.
  kFailed,     // The trace could not be sent.
};

// The paths that tracing has found, for a run or for the watch.
class PathCache {
 public:
  PathCache(const Fabric& fabric, uint64_t seed);

  // Whether it is worth tracing from `src` to `dst`: uplinks lie between them, and a label may
  // choose among those.
  bool CanPin(PortId src, PortId dst) const;

  // Where the fabric has one path only, learns it without a packet and returns true.
  bool LearnIfForced(const FlowKey& key);

  // A key that is traced again keeps its path unless the new answers show another one.
  void Learn(const Trace& trace);

  // For when routes have changed.
  void Forget(absl::FunctionRef<bool(const FlowKey&)> which);
  // The one path that the answers so far leave, or else an empty one.
  Path PathShownBy(const Trace& trace) const;

  // Whether an answer so far rules the path out.
  bool StraysFrom(const Trace& trace, const Path& path) const;

  // Whether it has arrived, and the switches that answered leave one path. Their ports are not
  // trusted for this, as some switches answer from the one by which the answer leaves.
  bool IsComplete(const Trace& trace) const;

  TraceEnd EndOf(const FlowKey& key) const;

  const CrossedLinks& crossed() const { return crossed_; }
  bool HasAnswered(SwitchId node) const { return switches_[node].has_answered; }

  // The path as far as it is known: traced, or else through groups.
  Path PathOf(const FlowKey& key) const;
  Route RouteOf(const Connection& connection) const;

  // Whether tracing could still tell more about the connection's paths; if so, adds the keys.
  bool WantsTracing(const Connection& connection, std::vector<FlowKey>& keys) const;

  // Between how many paths the switches choose, if all have as much choice as those on this one.
  int WaysAlong(const Path& path) const;

  // Null unless the key is pinned.
  const Path* Find(const FlowKey& key) const;
  // In no fixed order. The path is empty unless the key is pinned.
  void ForEachTraced(absl::FunctionRef<void(const FlowKey&, const Path&)> visit) const;
  // The pinned keys from one port to another, and those that cross an uplink.
  absl::Span<const FlowKey> Between(PortId src, PortId dst) const;
  absl::Span<const FlowKey> Crossing(LinkId link) const { return crossing_[link]; }

  // How the traces from one leaf to another ended, by the port that sent them.
  using Endings = std::map<PortId, std::array<int, 5>>;  // By TraceEnd.
  const std::map<std::pair<SwitchId, SwitchId>, Endings>& endings() const { return endings_; }

  // A key from `src` to `dst` that has not been handed out before.
  FlowKey FreshKey(PortId src, PortId dst);

  int HandedOut(PortId src, PortId dst) const;

  // The share of labels from leaf `from` to leaf `to` that even hashing sends over `link`.
  // With `known_ways`, only on paths whose other links some trace has crossed.
  double ShareCrossing(SwitchId from, SwitchId to, LinkId link, bool known_ways = false) const;

 private:
  enum class Ways : uint8_t { kUnknown, kOne, kOther };  // From a switch to a leaf.
  struct Entry {
    TraceEnd end = TraceEnd::kUntried;
    Path path;
  };
  struct SwitchRecord {
    bool has_answered = false;
    int pinned = 0;  // Traces from its ports.
    int unpinned = 0;
    std::set<SwitchId> silent_leaves;
  };

  bool IsForced(SwitchId from, SwitchId to) const;

  bool HasKnownWay(SwitchId from, SwitchId to) const;
  int& CountOf(const FlowKey& key, TraceEnd end);
  void Record(const FlowKey& key, Entry entry);

  const Fabric& fabric_;
  uint64_t seed_;
  bool has_addresses_ = false;
  absl::flat_hash_map<FlowKey, Entry> entries_;
  absl::flat_hash_map<uint64_t, std::vector<FlowKey>> between_;
  absl::flat_hash_map<uint64_t, uint32_t> handed_out_;
  mutable std::vector<std::vector<Ways>> ways_;  // [leaf][switch]
  std::vector<std::vector<FlowKey>> crossing_;
  std::map<std::pair<SwitchId, SwitchId>, Endings> endings_;
  std::vector<SwitchRecord> switches_;
  CrossedLinks crossed_;
};

// Without some, no trace can be read.
bool KnowsSwitchAddresses(const Fabric& fabric);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_PATHS_PATH_CACHE_H_
