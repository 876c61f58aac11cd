#ifndef RAILCHECK_CONTROLLER_MODEL_ROUND_H_
#define RAILCHECK_CONTROLLER_MODEL_ROUND_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "controller/model/ids.h"
#include "controller/model/probe.h"
#include "railcheck/v1/store.pb.h"

namespace railcheck {

// Labels below 2^14 map one to one onto UDP source ports. The top is left for spread queue pairs.
inline constexpr uint32_t kFlowLabels = 16000;
constexpr uint32_t FlowLabel(uint64_t hash) { return 1 + hash % kFlowLabels; }

// The share of a rate that counts as all of it; the rest is rounding.
inline constexpr double kFullLoad = 0.999;

// Flows that fill a group of uplinks collide, and congestion control needs time to settle. A rate
// is measured after the first quarter of this.
inline constexpr uint64_t kSettledLoadMicros = 2'000'000;

// From this attempt on, a matrix measures in full, and starts each turn when the last has reported.
inline constexpr int kCarefulAttempt = 2;

// Queue pairs between two ports. A pair's probes share them.
struct Connection {
  PortId src = kNone;  // Initiates every probe.
  PortId dst = kNone;
  uint32_t src_label = 0;  // Each end's flow label fixes the path of all that it sends.
  uint32_t dst_label = 0;
  bool spread = false;  // Each queue pair takes a label, and so a path, of its own.
  int queue_pairs = 0;  // 0: as the stage says.

  Connection Reversed() const { return {dst, src, dst_label, src_label, spread, queue_pairs}; }

  friend bool operator==(const Connection&, const Connection&) = default;
};

// One probe on one connection. Its id is its index in the round.
struct Flow {
  int connection = 0;
  v1::Probe probe = v1::PROBE_UNSPECIFIED;
  int turn = 0;
  double offered_bps = 0;  // The wire rate that it should reach; bandwidth probes only.
  bool paced = false;      // The initiator offers no more than that.
  bool duplex = false;     // One of its ports sends and receives at once.
  bool shared = false;     // Another flow of the turn may share one of its links.
  int test = kNone;        // In a retest or a workload, the experiment that it belongs to.
  bool hurried = false;    // Its turn was stopped early, so it may have had no time to start.

  friend bool operator==(const Flow&, const Flow&) = default;
};

namespace v1 {
// So that rounds and their results can be compared.
inline bool operator==(const WorkloadRound& a, const WorkloadRound& b) {
  return a.SerializeAsString() == b.SerializeAsString();
}
inline bool operator==(const FlowStory& a, const FlowStory& b) {
  return a.SerializeAsString() == b.SerializeAsString();
}
}  // namespace v1

// The flows of one turn run at once. A turn starts when the one before it has ended.
struct Round {
  int stage = 0;
  bool retest = false;
  std::vector<Connection> connections;
  std::vector<Flow> flows;  // By rising turn.
  // An ordinary screening round that a workload asked for, to have the localiser look at some
  // pairs.
  bool checks_pairs = false;
  std::optional<v1::WorkloadRound> workload;  // Set if only a workload judges it.
  uint64_t least_duration_us = 0;             // Of each turn.
  uint64_t screen_us = 0;                     // If not 0, its bandwidth turns are this short.
  int attempt = 0;                            // Above 0, it repeats what earlier rounds left open.

  const v1::WorkloadRound& Settings() const {
    return workload ? *workload : v1::WorkloadRound::default_instance();
  }

  uint64_t DurationMicros(const v1::ProbeSettings& of_stage) const {
    const uint64_t own_us = workload ? workload->duration_us() : screen_us;
    return std::max<uint64_t>(own_us > 0 ? own_us : of_stage.duration_us(), least_duration_us);
  }

  // Whether the flow is of numbered packets whose loss is graded.
  bool CountsLoss(const Flow& flow) const {
    return flow.probe == v1::PROBE_HEARTBEAT && Settings().counts_loss();
  }

  const Connection& ConnectionOf(const Flow& flow) const { return connections[flow.connection]; }

  // The flow's connection, turned so that `src` is the port that sends the payload.
  Connection PayloadDirection(const Flow& flow) const {
    return PayloadReturns(flow.probe) ? ConnectionOf(flow).Reversed() : ConnectionOf(flow);
  }

  friend bool operator==(const Round&, const Round&) = default;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MODEL_ROUND_H_
