#include <algorithm>
#include <map>

#include "controller/model/schedule.h"
#include "controller/stages/patterns.h"

namespace railcheck {
namespace {

// Gives every source a target on another host, in as many rounds from `first_round` on as the
// targets need to take them one at a time. Returns the round after the last.
int PairRails(const Fabric& fabric, std::vector<PortId> sources, const std::vector<PortId>& targets,
              int first_round, std::vector<Pairs>& rounds) {
  int round = first_round;
  for (; !sources.empty(); ++round) {
    std::vector<bool> taken(targets.size());
    std::vector<PortId> waiting;
    for (const PortId src : sources) {
      // Starting just after the source's own host makes a rotation, in which nobody is left over.
      const PortId own_last = fabric.host(fabric.port(src).host).ports.back();
      const size_t start = std::ranges::upper_bound(targets, own_last) - targets.begin();
      bool reachable = false;
      bool placed = false;
      for (size_t step = 0; step < targets.size() && !placed; ++step) {
        const size_t i = (start + step) % targets.size();
        if (!fabric.CanReach(src, targets[i])) continue;
        reachable = true;
        if (taken[i]) continue;
        taken[i] = placed = true;
        if (std::ssize(rounds) <= round) rounds.resize(round + 1);
        rounds[round].emplace_back(src, targets[i]);
      }
      if (reachable && !placed) waiting.push_back(src);
    }
    sources = std::move(waiting);
  }
  return round;
}

// From each port, one pair to every other rail of its plane, on another host.
Schedule CrossRailSchedule(const Fabric& fabric, const std::vector<PortId>& ports) {
  std::map<int, std::map<int, std::vector<PortId>>> planes;
  for (const PortId port : ports) {
    planes[fabric.port(port).plane][fabric.port(port).rail].push_back(port);
  }
  std::vector<Pairs> rounds;
  for (const auto& [plane, by_rail] : planes) {
    std::vector<const std::vector<PortId>*> rails;
    for (const auto& [rail, members] : by_rail) rails.push_back(&members);
    int first_round = 0;
    for (size_t shift = 1; shift < rails.size(); ++shift) {
      int end = first_round;
      for (size_t i = 0; i < rails.size(); ++i) {
        const std::vector<PortId>& targets = *rails[(i + shift) % rails.size()];
        end = std::max(end, PairRails(fabric, *rails[i], targets, first_round, rounds));
      }
      first_round = end;
    }
  }
  return Schedule::Of(std::move(rounds));
}

}  // namespace

const Pattern kCrossRailPattern = {.title = "traffic from rail to rail",
                                   .subject = Subject::kPairs,
                                   .default_probes = kWriteProbes,
                                   .schedule = CrossRailSchedule};

}  // namespace railcheck
