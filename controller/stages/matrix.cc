#include <algorithm>
#include <map>
#include <memory>
#include <set>

#include "controller/model/schedule.h"
#include "controller/stages/patterns.h"

namespace railcheck {
namespace {

// In round r each port of a group sends to the one r + 1 places after it.
class Rotations {
 public:
  Rotations(const Fabric& fabric, std::map<int, std::vector<PortId>> groups)
      : fabric_(fabric), places_(fabric.ports().size()) {
    for (auto& [key, ports] : groups) {
      std::set<HostId> hosts;
      std::set<int> planes;
      for (int i = 0; i < std::ssize(ports); ++i) {
        places_[ports[i]] = {static_cast<int>(rings_.size()), i};
        hosts.insert(fabric.port(ports[i]).host);
        planes.insert(fabric.port(ports[i]).plane);
      }
      const bool all_reach = hosts.size() == ports.size() && planes.size() == 1 &&
                             fabric.spec().topology() != v1::TOPOLOGY_DIRECT;
      rings_.push_back({std::move(ports), all_reach});
    }
  }

  int rounds() const {
    int rounds = 0;
    for (const Ring& ring : rings_) rounds = std::max<int>(rounds, ring.ports.size() - 1);
    return rounds;
  }

  Pairs PairsOf(int round) const {
    Pairs pairs;
    for (const Ring& ring : rings_) AddPairs(ring, round, pairs);
    return pairs;
  }

  int64_t SizeOf(int round) const {
    Pairs listed;
    int64_t size = 0;
    for (const Ring& ring : rings_) {
      if (!ring.all_reach) AddPairs(ring, round, listed);
      if (ring.all_reach && round + 1 < std::ssize(ring.ports)) size += std::ssize(ring.ports);
    }
    return size + std::ssize(listed);
  }

  int RoundOf(const PortPair& pair) const {
    const Place src = places_[pair.first];
    const Place dst = places_[pair.second];
    if (src.ring == kNone || src.ring != dst.ring || !fabric_.CanReach(pair.first, pair.second))
      return kNone;
    const int size = rings_[src.ring].ports.size();
    return (dst.index - src.index - 1 + size) % size;
  }

 private:
  struct Ring {
    std::vector<PortId> ports;
    bool all_reach = false;
  };
  struct Place {
    int ring = kNone;
    int index = 0;
  };

  void AddPairs(const Ring& ring, int round, Pairs& pairs) const {
    const int size = ring.ports.size();
    for (int i = 0; i < size && round + 1 < size; ++i) {
      const PortId dst = ring.ports[(i + round + 1) % size];
      if (fabric_.CanReach(ring.ports[i], dst)) pairs.emplace_back(ring.ports[i], dst);
    }
  }

  const Fabric& fabric_;
  std::vector<Ring> rings_;
  std::vector<Place> places_;  // By port.
};

Schedule Rotating(const Fabric& fabric, std::map<int, std::vector<PortId>> groups) {
  const auto all = std::make_shared<const Rotations>(fabric, std::move(groups));
  return {.rounds = all->rounds(),
          .pairs = [all](int round) { return all->PairsOf(round); },
          .size = [all](int round) { return all->SizeOf(round); },
          .round_of = [all](const PortPair& pair) { return all->RoundOf(pair); }};
}

// Every ordered pair within each rail, once. Rails run side by side.
Schedule PerRailSchedule(const Fabric& fabric, const std::vector<PortId>& ports) {
  std::map<int, std::vector<PortId>> rails;
  for (const PortId port : ports) rails[fabric.port(port).rail].push_back(port);
  return Rotating(fabric, std::move(rails));
}

// Every ordered pair of ports on different hosts that can reach each other, once.
Schedule AllPairsSchedule(const Fabric& fabric, const std::vector<PortId>& ports) {
  // In rail order, the pairs within a host fall into rounds of their own, which are then empty.
  std::vector<PortId> by_rail = ports;
  std::ranges::stable_sort(by_rail, {}, [&](PortId port) { return fabric.port(port).rail; });
  std::map<int, std::vector<PortId>> planes;
  for (const PortId port : by_rail) planes[fabric.port(port).plane].push_back(port);
  return Rotating(fabric, std::move(planes));
}

}  // namespace

const Pattern kPerRailPattern = {.title = "every pair of ports within each rail",
                                 .subject = Subject::kPairs,
                                 .default_probes = kAllProbes,
                                 .schedule = PerRailSchedule};
const Pattern kAllPairsPattern = {.title = "every pair of ports",
                                  .subject = Subject::kPairs,
                                  .default_probes = kWriteProbes,
                                  .schedule = AllPairsSchedule};

}  // namespace railcheck
