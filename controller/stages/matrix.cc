#include <algorithm>
#include <map>

#include "controller/model/schedule.h"
#include "controller/stages/patterns.h"

namespace railcheck {
namespace {

// In round r each port of a group sends to the one r + 1 places after it.
Schedule Rotations(const Fabric& fabric, std::map<int, std::vector<PortId>> groups) {
  int rounds = 0;
  for (const auto& [key, group] : groups) rounds = std::max<int>(rounds, group.size() - 1);
  return {rounds, [&fabric, groups = std::move(groups)](int round) {
            Pairs pairs;
            for (const auto& [key, group] : groups) {
              const int size = group.size();
              if (round >= size - 1) continue;
              for (int i = 0; i < size; ++i) {
                const PortId dst = group[(i + round + 1) % size];
                if (fabric.CanReach(group[i], dst)) pairs.emplace_back(group[i], dst);
              }
            }
            return pairs;
          }};
}

// Every ordered pair within each rail, once. Rails run side by side.
Schedule PerRailSchedule(const Fabric& fabric, const std::vector<PortId>& ports) {
  std::map<int, std::vector<PortId>> rails;
  for (const PortId port : ports) rails[fabric.port(port).rail].push_back(port);
  return Rotations(fabric, std::move(rails));
}

// Every ordered pair of ports on different hosts that can reach each other, once.
Schedule AllPairsSchedule(const Fabric& fabric, const std::vector<PortId>& ports) {
  // In rail order, the pairs within a host fall into rounds of their own, which are then empty.
  std::vector<PortId> by_rail = ports;
  std::ranges::stable_sort(by_rail, {}, [&](PortId port) { return fabric.port(port).rail; });
  std::map<int, std::vector<PortId>> planes;
  for (const PortId port : by_rail) planes[fabric.port(port).plane].push_back(port);
  return Rotations(fabric, std::move(planes));
}

}  // namespace

const Pattern kPerRailPattern = {
    .subject = Subject::kPairs, .default_probes = kAllProbes, .schedule = PerRailSchedule};
const Pattern kAllPairsPattern = {
    .subject = Subject::kPairs, .default_probes = kWriteProbes, .schedule = AllPairsSchedule};

}  // namespace railcheck
