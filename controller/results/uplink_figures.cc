#include "controller/results/uplink_figures.h"

#include <algorithm>
#include <map>
#include <utility>

namespace railcheck {

void UplinkFigures::Fold(const std::vector<Observation>& observations) {
  std::map<std::pair<LinkId, int>, float> by_turn;
  for (const Observation& observation : observations) {
    if (!IsBandwidth(observation.flow.probe)) continue;
    for (const LinkId link : observation.route.out) {
      if (fabric_.KindOf(link) == LinkKind::kUplink)
        by_turn[{link, observation.flow.turn}] += observation.grade.figure;
    }
  }
  for (const auto& [key, bps] : by_turn) best_bps_[key.first] = std::max(best_bps_[key.first], bps);
}

}  // namespace railcheck
