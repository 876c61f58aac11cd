#ifndef RAILCHECK_SIM_TRAFFIC_H_
#define RAILCHECK_SIM_TRAFFIC_H_

#include <cstdint>
#include <map>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "railcheck/v1/agent.pb.h"
#include "sim/chance.h"
#include "sim/network.h"

namespace railcheck::sim {

// One probe between two ports.
struct Attempt {
  PortId initiator = kNone;
  PortId target = kNone;
  uint32_t initiator_label = 0;
  uint32_t target_label = 0;
  bool spread = false;
  uint32_t queue_pairs = 1;
  uint32_t queue_depth = 1;
  v1::Probe probe = v1::PROBE_UNSPECIFIED;
  double pace_bps = 0;
};

struct AttemptResult {
  v1::FlowResult seen;  // By the initiator.
  double seconds = 0;
  bool drained = true;  // If not, the connection cannot be used again.
};

struct PortCounters {
  uint64_t sequence_errors = 0;
  uint64_t timeouts = 0;
  uint64_t out_of_sequence = 0;
};

struct TurnResult {
  std::vector<AttemptResult> attempts;
  absl::flat_hash_map<PortId, PortCounters> counters;
  absl::flat_hash_map<WireId, double> bond_bytes;
};

struct TurnSettings {
  const v1::ProbeSettings& probe;
  double seconds = 0;
  double grace_seconds = 0;
};

// Cuts a latency probe down to its first `seconds`.
void StopEarly(double seconds, double grace_seconds, AttemptResult& result);

// What NICs would measure if all of `attempts` ran at once. docs/simulator.md gives the model.
TurnResult RunTurn(const Network& network, const TurnSettings& settings,
                   const std::vector<Attempt>& attempts, Chance& chance);

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_TRAFFIC_H_
