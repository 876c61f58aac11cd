#ifndef RAILCHECK_SIM_SWITCH_FACTS_H_
#define RAILCHECK_SIM_SWITCH_FACTS_H_

#include <deque>
#include <future>
#include <vector>

#include "absl/time/time.h"
#include "controller/switches/switch_reader.h"
#include "railcheck/v1/switch.pb.h"
#include "sim/turn.h"

namespace railcheck::sim {

// What the simulated switches say about themselves. Each refreshes its counters by a clock of its
// own, counts BFD and BGP among its packets, and tells only what its platform does.
class SwitchCounters {
 public:
  // `network` must outlive this.
  SwitchCounters(const Network& network, uint64_t seed) : network_(network), seed_(seed) {}

  // The counts rise evenly through the turn.
  void AddTurn(absl::Time start, double seconds, absl::flat_hash_map<WireId, WireCounts> wires);

  v1::SwitchFacts Read(const std::string& name, const SwitchOrder& order, absl::Time now) const;
  std::future<v1::SwitchReading> Read(const SwitchOrder& order, absl::Time now) const;

 private:
  struct CountedTurn {
    double start = 0;
    double seconds = 0;
    absl::flat_hash_map<WireId, WireCounts> wires;
  };

  WireCounts CountsAt(WireId wire, double time) const;
  void AddCounters(WireId out, double time, const std::string& platform, bool queues,
                   v1::SwitchPort& port) const;
  void AddInventory(WireId out, v1::SwitchPort& port) const;

  const Network& network_;
  const uint64_t seed_;
  absl::flat_hash_map<WireId, WireCounts> old_;  // Of turns that every switch has counted.
  std::deque<CountedTurn> recent_;
};

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_SWITCH_FACTS_H_
