#include "sim/traffic.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "controller/model/probe.h"
#include "controller/model/wire.h"
#include "sim/fair_share.h"

namespace railcheck::sim {

namespace {

// Shares of line rate that a healthy host reaches: about 386 Gb/s one way at 400G, and 360 each
// way.
constexpr double kOneWayShare = 0.985;
constexpr double kDuplexShare = 0.92;
constexpr double kNicSeconds = 1.0e-6;   // Both NICs, one way.
constexpr double kWireSeconds = 0.6e-6;  // A cable and the switch behind it.
constexpr double kNoise = 0.01;
constexpr double kOutliers = 0.001;
constexpr double kReorderedShare = 0.01;  // Of packets, under adaptive routing.
constexpr uint32_t kHeaderBytes = 60;     // IPv4, UDP, BTH, RETH and ICRC.
constexpr uint32_t kSmallPacketBytes = 64;
constexpr int kTries = 8;

// What one direction does to packets of one size.
struct Passage {
  double loss = 0;
  double seconds = kNicSeconds;
};

// The queue pairs of an attempt that share a path.
struct Strand {
  int attempt = 0;
  int queue_pairs = 1;
  Course course;  // Of the payload.
  Passage payload;
  Passage control;  // Acknowledgements, or read requests.
  double most_bps = 0;
};

class Turn {
 public:
  Turn(const Network& network, const TurnSettings& settings, const std::vector<Attempt>& attempts,
       Chance& chance)
      : network_(network),
        settings_(settings),
        attempts_(attempts),
        chance_(chance),
        message_bytes_(settings.probe.message_size()),
        packets_per_message_(std::ceil(message_bytes_ / settings.probe.mtu())),
        payload_share_(PayloadShare({settings.probe.mtu(), settings.probe.message_size()})),
        packet_bits_(8 * message_bytes_ / packets_per_message_ / payload_share_),
        timeout_seconds_(4.096e-6 * std::pow(2, settings.probe.ack_timeout())) {}

  TurnResult Run() &&;

 private:
  Passage Cross(const Course& course, uint32_t packet_bytes) const;
  double Noisy(double figure, double outlier_low, double outlier_high);
  void Stall(double grace_seconds, AttemptResult& result);
  void MeasureLatency(const Attempt& attempt, AttemptResult& result);
  void AddStrands(int index);
  double MostRate(const Attempt& attempt, const Strand& strand) const;
  double Capacity(WireId id) const;
  void Carry(const Strand& strand, double wire_bps);

  const Network& network_;
  const TurnSettings& settings_;
  const std::vector<Attempt>& attempts_;
  Chance& chance_;
  const double message_bytes_;
  const double packets_per_message_;
  const double payload_share_;
  const double packet_bits_;  // On the wire.
  const double timeout_seconds_;
  std::vector<Strand> strands_;
  absl::flat_hash_set<PortId> senders_;
  absl::flat_hash_set<PortId> receivers_;
  TurnResult result_;
};

Passage Turn::Cross(const Course& course, uint32_t packet_bytes) const {
  Passage passage;
  double arrives = course.empty() ? 0 : 1;
  for (const Crossing& crossing : course) {
    const Wire& wire = network_.wire(crossing.wire);
    arrives *= 1 - crossing.share * wire.LossOf(packet_bytes);
    passage.seconds += crossing.share * (kWireSeconds + wire.delay_seconds);
  }
  passage.loss = 1 - arrives;
  return passage;
}

double Turn::Noisy(double figure, double outlier_low, double outlier_high) {
  return figure * (chance_.Happens(kOutliers) ? chance_.Between(outlier_low, outlier_high)
                                              : chance_.Normal(1, kNoise));
}

void Turn::Stall(double grace_seconds, AttemptResult& result) {
  result.seconds = settings_.seconds + grace_seconds;
  result.drained = false;
  const bool gave_up = kTries * timeout_seconds_ < result.seconds;
  result.seen.mutable_problem()->set_outcome(gave_up ? v1::OUTCOME_RETRY_EXCEEDED
                                                     : v1::OUTCOME_STALLED);
  result.seen.mutable_problem()->set_detail(gave_up ? "no acknowledgement came"
                                                    : "nothing completed");
}

void Turn::MeasureLatency(const Attempt& attempt, AttemptResult& result) {
  const Passage out =
      Cross(network_.FlowCourse(attempt.initiator, attempt.target, attempt.initiator_label),
            kSmallPacketBytes);
  const Passage back =
      Cross(network_.FlowCourse(attempt.target, attempt.initiator, attempt.target_label),
            kSmallPacketBytes);
  const double round_trip = out.seconds + back.seconds;
  const double loss = 1 - (1 - out.loss) * (1 - back.loss);
  uint32_t samples = 0;
  bool timed_out = false;
  if (loss == 0) {
    samples = std::min<double>(settings_.probe.latency_samples(), settings_.seconds / round_trip);
    result.seconds = samples * round_trip;
  }
  while (loss > 0 && samples < settings_.probe.latency_samples() &&
         result.seconds < settings_.seconds) {
    const bool lost = chance_.Happens(loss);
    result.seconds += lost ? timeout_seconds_ : round_trip;
    samples += lost ? 0 : 1;
    timed_out |= lost;
  }
  if (samples == 0) return Stall(settings_.grace_seconds, result);
  result.drained = result.seconds <= settings_.seconds + settings_.grace_seconds;
  result.seconds = std::min(result.seconds, settings_.seconds + settings_.grace_seconds);
  const double scale =
      IsRead(attempt.probe) ? 1e9 : 0.5e9;  // A write's figure is half a round trip.
  const double median = Noisy(round_trip, 2, 20) * scale;
  v1::Latency& latency = *result.seen.mutable_latency();
  latency.set_samples(samples);
  latency.set_min_ns(0.96 * median);
  latency.set_p50_ns(median);
  const double late = timed_out ? timeout_seconds_ * scale : 0;
  latency.set_p99_ns(1.1 * median + (loss > 0.01 ? late : 0));
  latency.set_p999_ns(1.4 * median + (loss > 0.001 ? late : 0));
  latency.set_max_ns(2 * median + late);
}

void Turn::AddStrands(int index) {
  const Attempt& attempt = attempts_[index];
  const bool read = IsRead(attempt.probe);
  (read ? receivers_ : senders_).insert(attempt.initiator);
  (read ? senders_ : receivers_).insert(attempt.target);
  const uint32_t packet_bytes =
      std::min(settings_.probe.mtu(), settings_.probe.message_size()) + kHeaderBytes;
  for (uint32_t i = 0; i < (attempt.spread ? attempt.queue_pairs : 1); ++i) {
    Course out =
        network_.FlowCourse(attempt.initiator, attempt.target, attempt.initiator_label + i);
    Course back = network_.FlowCourse(attempt.target, attempt.initiator, attempt.target_label + i);
    if (read) std::swap(out, back);
    Strand strand{.attempt = index,
                  .queue_pairs = attempt.spread ? 1 : static_cast<int>(attempt.queue_pairs),
                  .payload = Cross(out, packet_bytes),
                  .control = Cross(back, kSmallPacketBytes)};
    strand.course = std::move(out);
    strand.most_bps = MostRate(attempt, strand);
    strands_.push_back(std::move(strand));
  }
}

// A lost packet is sent again with all that followed it in a round trip. If the repeat or the
// request for it is lost too, the sender waits for its timeout.
double Turn::MostRate(const Attempt& attempt, const Strand& strand) const {
  if (strand.payload.loss >= 1 || strand.control.loss >= 1) return 0;
  const double round_trip = strand.payload.seconds + strand.control.seconds;
  const double window_bits =
      strand.queue_pairs * attempt.queue_depth * packets_per_message_ * packet_bits_;
  double most =
      std::min(network_.fabric().port(attempt.initiator).rate_bps, window_bits / round_trip);
  const double loss = strand.payload.loss +
                      (IsRead(attempt.probe) ? strand.control.loss / packets_per_message_ : 0);
  const double recovery =
      round_trip + (strand.payload.loss + strand.control.loss) * timeout_seconds_;
  most = packet_bits_ / (packet_bits_ / most + loss * recovery / strand.queue_pairs);
  if (attempt.pace_bps == 0) return most;
  return std::min(most,
                  attempt.pace_bps / payload_share_ * strand.queue_pairs / attempt.queue_pairs);
}

double Turn::Capacity(WireId id) const {
  const Wire& wire = network_.wire(id);
  if (wire.port == kNone) return wire.rate_bps;
  const Port& port = network_.fabric().port(wire.port);
  const bool duplex = senders_.contains(wire.port) && receivers_.contains(wire.port);
  return std::min(wire.rate_bps,
                  port.rate_bps / port.members * (duplex ? kDuplexShare : kOneWayShare));
}

void Turn::Carry(const Strand& strand, double wire_bps) {
  const Attempt& attempt = attempts_[strand.attempt];
  AttemptResult& result = result_.attempts[strand.attempt];
  const bool read = IsRead(attempt.probe);
  const double packets = wire_bps * settings_.seconds / packet_bits_;
  const double messages = packets / packets_per_message_;
  const uint64_t completed =
      strand.payload.loss > 0 ? chance_.Count(messages) : static_cast<uint64_t>(messages);
  for (int i = 0; i < strand.queue_pairs; ++i)
    result.seen.add_queue_pair_messages(completed / strand.queue_pairs);
  result.seen.set_payload_bps(result.seen.payload_bps() + wire_bps * payload_share_);

  const bool sprayed = network_.fabric().spec().adaptive_routing() && strand.course.size() > 2;
  const uint64_t gaps = chance_.Count(packets * strand.payload.loss);
  const uint64_t lost_requests = read ? chance_.Count(messages * strand.control.loss) : 0;
  const uint64_t reordered = sprayed ? chance_.Count(packets * kReorderedShare) : 0;
  result_.counters[attempt.target].out_of_sequence += read ? lost_requests : gaps + reordered;
  PortCounters& requester = result_.counters[attempt.initiator];
  requester.sequence_errors += gaps + lost_requests + reordered;
  requester.timeouts += wire_bps == 0
                            ? static_cast<uint64_t>(settings_.seconds / timeout_seconds_)
                            : chance_.Count(static_cast<double>(gaps + lost_requests) *
                                                (strand.payload.loss + strand.control.loss) +
                                            strand.control.loss);
  for (const Crossing& crossing : strand.course) {
    const PortId port = network_.wire(crossing.wire).port;
    if (port != kNone && network_.fabric().port(port).members > 1)
      result_.bond_bytes[crossing.wire] += wire_bps / 8 * settings_.seconds;
  }

  if (completed < static_cast<uint64_t>(strand.queue_pairs)) return Stall(0, result);
  const double drain_seconds =
      strand.queue_pairs * attempt.queue_depth * packets_per_message_ * packet_bits_ / wire_bps;
  result.drained &= drain_seconds <= settings_.grace_seconds;
  result.seconds = std::max(result.seconds,
                            settings_.seconds + std::min(drain_seconds, settings_.grace_seconds));
}

TurnResult Turn::Run() && {
  result_.attempts.resize(attempts_.size());
  for (int i = 0; i < std::ssize(attempts_); ++i) {
    if (IsBandwidth(attempts_[i].probe)) {
      AddStrands(i);
    } else {
      MeasureLatency(attempts_[i], result_.attempts[i]);
    }
  }
  std::vector<Demand> demands;
  demands.reserve(strands_.size());
  for (const Strand& strand : strands_) demands.push_back({&strand.course, strand.most_bps});
  const std::vector<double> rates = FairRates(demands, [this](WireId id) { return Capacity(id); });
  for (size_t i = 0; i < strands_.size(); ++i) Carry(strands_[i], rates[i]);
  for (size_t i = 0; i < attempts_.size(); ++i) {
    v1::FlowResult& seen = result_.attempts[i].seen;
    if (seen.payload_bps() == 0) continue;
    const double ceiling = network_.fabric().port(attempts_[i].initiator).rate_bps * payload_share_;
    seen.set_payload_bps(std::min(ceiling, Noisy(seen.payload_bps(), 0.3, 0.9)));
  }
  return std::move(result_);
}

}  // namespace

void StopEarly(double seconds, double grace_seconds, AttemptResult& result) {
  if (result.seconds <= seconds + grace_seconds) return;
  const uint32_t samples = result.seen.latency().samples() * seconds / result.seconds;
  // One that took long for its few samples was waiting for a lost or late packet.
  result.drained &= samples > 0 && seconds / samples <= grace_seconds &&
                    result.seen.latency().max_ns() / 1e9 <= grace_seconds;
  result.seconds = seconds + grace_seconds;
  if (samples > 0) return result.seen.mutable_latency()->set_samples(samples);
  result.seen.clear_latency();
  result.seen.mutable_problem()->set_outcome(v1::OUTCOME_STALLED);
  result.seen.mutable_problem()->set_detail("nothing completed");
}

TurnResult RunTurn(const Network& network, const TurnSettings& settings,
                   const std::vector<Attempt>& attempts, Chance& chance) {
  return Turn(network, settings, attempts, chance).Run();
}

}  // namespace railcheck::sim
