#include "controller/store/latest_results.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "common/status_macros.h"
#include "controller/results/stored_run.h"
#include "controller/topology/part_names.h"

namespace railcheck {

namespace {

// Traces do not tell which port a link is. So a leaf's learned links stand for its planned ones in
// any order, with their times and verdicts, and without their figures.
void AddLearned(const Fabric& fabric, std::vector<Store::UplinkResult> results,
                LatestResults& latest) {
  std::erase_if(results, [](const auto& result) { return !IsLearnedName(result.summary.part()); });
  std::ranges::stable_sort(results, std::greater(), &Store::UplinkResult::ended);
  std::map<std::string, std::vector<UplinkId>> free;  // By "uplink:LEAF".
  const auto leaf_of = [](const std::string& part) { return part.substr(0, part.find('/')); };
  for (UplinkId id = 0; id < std::ssize(fabric.uplinks()) && !results.empty(); ++id)
    free[leaf_of(PartName(fabric, Part::Uplink(id)))].push_back(id);
  for (Store::UplinkResult& result : results) {
    std::vector<UplinkId>& ids = free[leaf_of(result.summary.part())];
    if (ids.empty()) continue;
    std::optional<Store::UplinkResult>& known = latest.uplinks[ids.back()];
    ids.pop_back();
    result.summary.clear_up_gbps();
    result.summary.clear_down_gbps();
    if (!known || known->ended < result.ended) known = std::move(result);
  }
}

}  // namespace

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
      latest.uplinks[part->index] = result;
  }
  AddLearned(fabric, std::move(uplinks), latest);
  return latest;
}

}  // namespace railcheck
