#ifndef RAILCHECK_CONTROLLER_MONITOR_PATH_SAMPLES_H_
#define RAILCHECK_CONTROLLER_MONITOR_PATH_SAMPLES_H_

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "controller/model/trace.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// The paths that the watch has traced lately. Unlike a run's, they can be forgotten: routes change.
class PathSamples {
 public:
  using LeafPair = std::pair<SwitchId, SwitchId>;

  // Uplinks that traces should have crossed by now, and have not.
  struct Avoidance {
    std::vector<Part> suspects;
    int traces = 0;
  };

  // `fabric` must outlive this.
  explicit PathSamples(const Fabric& fabric) : fabric_(fabric) {}

  LeafPair LeavesOf(const FlowKey& key) const {
    return {fabric_.port(key.src).leaf, fabric_.port(key.dst).leaf};
  }

  // An empty path stands for a trace that did not show one. That changes no path that is known.
  void Add(const FlowKey& key, Path path);
  // Null unless the key's path is known.
  const Path* Find(const FlowKey& key) const;
  bool WasTried(const FlowKey& key) const;
  void Forget(const LeafPair& leaves) { samples_.erase(leaves); }
  // Forgets the keys with an end that is not among `ports`, which is by port.
  void KeepBetween(const std::vector<bool>& ports);

  const std::map<LeafPair, absl::flat_hash_map<FlowKey, Path>>& all() const { return samples_; }

  // A switch that does not answer looks avoided too. So where many traces from a leaf showed
  // nothing, it takes `losing`, the leaves that also lose packets, to hold that against a link.
  std::vector<Avoidance> Avoided(const std::set<SwitchId>& losing) const;

 private:
  struct Crossings;

  Crossings Count(const std::set<SwitchId>& losing) const;

  const Fabric& fabric_;
  std::map<LeafPair, absl::flat_hash_map<FlowKey, Path>> samples_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MONITOR_PATH_SAMPLES_H_
