#ifndef RAILCHECK_CONTROLLER_MONITOR_AVOIDED_UPLINKS_H_
#define RAILCHECK_CONTROLLER_MONITOR_AVOIDED_UPLINKS_H_

#include <set>
#include <utility>
#include <vector>

#include "controller/model/observation.h"
#include "controller/paths/path_cache.h"

namespace railcheck {

using LeafPair = std::pair<SwitchId, SwitchId>;

inline LeafPair LeavesOf(const Fabric& fabric, const FlowKey& key) {
  return {fabric.port(key.src).leaf, fabric.port(key.dst).leaf};
}

// Uplinks that traces should have crossed by now, and have not.
//
// A switch that does not answer looks avoided too. So where many traces from a leaf showed nothing,
// it takes `losing`, the leaves that also lose packets, to hold that against a link.
std::vector<Observation> AvoidedUplinks(const Fabric& fabric, const PathCache& paths,
                                        const std::set<SwitchId>& losing);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MONITOR_AVOIDED_UPLINKS_H_
