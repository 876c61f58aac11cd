#include "controller/store/latest_results.h"

#include <utility>

#include "common/status_macros.h"
#include "controller/results/stored_run.h"
#include "controller/topology/part_names.h"

namespace railcheck {

absl::StatusOr<LatestResults> LatestResults::Load(const Fabric& fabric, Store& store) {
  LatestResults latest;
  latest.ports.resize(fabric.ports().size());
  latest.uplinks.resize(fabric.uplinks().size());
  ASSIGN_OR_RETURN(std::vector<Store::PortResult> ports, store.LatestPorts());
  for (Store::PortResult& result : ports) {
    if (const PortId port = FindPort(fabric, result.summary); port != kNone)
      latest.ports[port] = std::move(result);
  }
  ASSIGN_OR_RETURN(std::vector<Store::UplinkResult> uplinks, store.LatestUplinks());
  for (Store::UplinkResult& result : uplinks) {
    if (const std::optional<Part> part = FindPart(fabric, result.summary.part()))
      latest.uplinks[part->index] = std::move(result);
  }
  return latest;
}

}  // namespace railcheck
