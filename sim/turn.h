#ifndef RAILCHECK_SIM_TURN_H_
#define RAILCHECK_SIM_TURN_H_

#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "railcheck/v1/agent.pb.h"
#include "sim/chance.h"
#include "sim/heartbeat_log.h"
#include "sim/network.h"
#include "sim/nic_kind.h"

// What goes into a turn and what comes out of it, for the models of all the probes.
namespace railcheck::sim {

inline constexpr double kNever = std::numeric_limits<double>::infinity();

// As v1::Ring.
struct RingPlace {
  uint32_t rank = 0;
  uint32_t size = 0;
  uint32_t chunk_bytes = 0;
  bool reduce = false;
};

// One probe between two ports. A TCP probe names any port of each of its hosts.
struct Attempt {
  PortId initiator = kNone;
  PortId target = kNone;
  uint32_t initiator_label = 0;
  uint32_t target_label = 0;
  bool spread = false;
  bool halves = false;  // Every other queue pair has the addresses of a second PCI function.
  uint32_t queue_pairs = 1;
  uint32_t queue_depth = 1;
  v1::Probe probe = v1::PROBE_UNSPECIFIED;
  double pace_bps = 0;
  RingPlace ring;                     // The initiator's.
  double margin_seconds = 0;          // Of a latency probe.
  uint32_t interval_us = 0;           // Between heartbeats.
  uint32_t initiator_queue_pair = 0;  // The number of its first. The others follow.
  uint32_t target_queue_pair = 0;
  std::vector<uint32_t> initiator_labels;  // By queue pair, where the controller chose them.
  std::vector<uint32_t> target_labels;
  bool ece = false;

  // The way of one queue pair's packets to the target, and from it.
  Course CourseOut(const Network& network, uint32_t queue_pair) const;
  Course CourseBack(const Network& network, uint32_t queue_pair) const;
};

struct AttemptResult {
  v1::FlowResult seen;  // By the initiator.
  v1::FlowResult seen_by_target;
  double seconds = 0;
  bool drained = true;       // If not, the connection cannot be used again.
  double fails_at = kNever;  // When its queue pairs break, from the start of the turn.
  absl::InlinedVector<double, 1> phase_bps;  // Its payload rate in each phase, without noise.
};

struct PortCounters {
  double sent_bytes = 0;
  double received_bytes = 0;
  double sequence_errors = 0;
  double timeouts = 0;
  double out_of_sequence = 0;
  double ecn_marked = 0;
  double cnp_sent = 0;
  double cnp_handled = 0;
  double pause_received = 0;
  double discards = 0;

  void Add(const PortCounters& other, double share);
};

// What the switches at the two ends of a wire count.
struct WireCounts {
  double sent = 0;
  double received = 0;
  double sent_octets = 0;
  double received_octets = 0;
  double damaged = 0;
  double marked = 0;  // In the sender's queue, as the next are.
  double dropped = 0;
  double pauses = 0;  // From the receiver.

  void Add(const WireCounts& other, double share);
};

struct TurnResult {
  std::vector<AttemptResult> attempts;
  std::vector<double> phase_ends;
  absl::flat_hash_map<int, HeartbeatLog> heartbeats;  // By attempt.
  absl::flat_hash_map<PortId, PortCounters> counters;
  absl::flat_hash_map<WireId, double> bond_bytes;
  absl::flat_hash_map<WireId, WireCounts> wires;  // Whole only if switches are read.

  // An attempt's payload rate between two times, without noise.
  double MeanRate(int attempt, double from, double to) const;
};

struct TurnSettings {
  const v1::ProbeSettings& probe;
  double seconds = 0;
  double grace_seconds = 0;
  double begins = 0;     // In seconds from the run's survey.
  bool sampled = false;  // It has interim reports, with which its final figures must agree.
  NicKind nics;

  double timeout_seconds() const { return std::ldexp(4.096e-6, probe.ack_timeout()); }
  // How long a queue pair goes on trying when nothing is acknowledged.
  double patience_seconds() const { return nics.retry_seconds.value_or(8 * timeout_seconds()); }
};

// A part of a turn in which no fault begins or ends.
struct Phase {
  double begin = 0;  // From the start of the turn.
  double end = 0;
  absl::flat_hash_map<WireId, double> factors;  // What outages and dips leave of wires' rates.
  absl::flat_hash_map<WireId, double> queue_seconds;  // Of congested wires.
  absl::flat_hash_map<WireId, double> overflows;  // The share of packets that their queues drop.

  double seconds() const { return end - begin; }
  double FactorOf(WireId wire) const;
};

// All that the models of one turn share.
struct Turn {
  const Network& network;
  const TurnSettings& settings;
  const std::vector<Attempt>& attempts;
  Chance& chance;
  std::vector<Phase> phases;
  TurnResult result;
};

// At least one, and together the whole turn.
std::vector<Phase> PhasesOf(const Network& network, const TurnSettings& settings);

inline constexpr uint32_t kHeaderBytes = 60;  // IPv4, UDP, BTH, RETH and ICRC.
inline constexpr uint32_t kSmallPacketBytes = 64;

// What one direction does to packets of one size.
struct Passage {
  double loss = 0;
  double seconds = 0;
};
Passage Cross(const Network& network, const Phase& phase, const Course& course,
              uint32_t packet_bytes);

// A figure as one short measurement gives it: now and then an outlier between the two multiples.
double Noisy(double figure, double outlier_low, double outlier_high, Chance& chance);
// A figure that is an average over much time or many hosts, and so has no outliers.
double Steady(double figure, Chance& chance);

// Ends a probe that completed nothing.
void Stall(const TurnSettings& settings, double grace_seconds, AttemptResult& result);
v1::Problem NothingCompleted();
v1::Problem RetriesExceeded();

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_TURN_H_
