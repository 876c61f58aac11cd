#include "sim/streams.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "controller/model/probe.h"
#include "controller/model/wire.h"
#include "sim/congestion.h"
#include "sim/shared_pcie.h"
#include "sim/wire_counts.h"

namespace railcheck::sim {

namespace {

// Shares of line rate that a healthy host reaches: about 386 Gb/s one way at 400G, and 360 each
// way.
constexpr double kOneWayShare = 0.985;
constexpr double kDuplexShare = 0.92;
constexpr double kReorderedShare = 0.01;  // Of packets, under adaptive routing.

Packets PacketsOf(uint32_t mtu, uint32_t message_size) {
  const double bytes = message_size;
  Packets packets{.per_message = std::ceil(bytes / mtu),
                  .payload_share = PayloadShare({mtu, message_size}),
                  .ip_bytes = std::min(mtu, message_size) + kHeaderBytes};
  packets.bits = 8 * bytes / packets.per_message / packets.payload_share;
  return packets;
}

}  // namespace

void Streams::Add(int index) {
  const Attempt& attempt = turn_.attempts[index];
  const v1::ProbeSettings& probe = turn_.settings.probe;
  const bool read = IsRead(attempt.probe);
  const bool parts_ways = attempt.spread || attempt.halves || !attempt.initiator_labels.empty() ||
                          turn_.network.server().nics.ignores_flow_label ||
                          turn_.network.routing() == SwitchKind::Routing::kQueuePair;
  Subflow subflow{.attempt = index,
                  .queue_pairs = parts_ways ? 1 : static_cast<int>(attempt.queue_pairs),
                  .src = read ? attempt.target : attempt.initiator,
                  .dst = read ? attempt.initiator : attempt.target,
                  .packets = PacketsOf(probe.mtu(), attempt.probe == v1::PROBE_RING
                                                        ? std::clamp(attempt.ring.chunk_bytes, 1U,
                                                                     probe.message_size())
                                                        : probe.message_size())};
  attempts_.push_back(index);
  turn_.result.attempts[index].seen.mutable_queue_pair_messages()->Reserve(attempt.queue_pairs);
  senders_.insert(subflow.src);
  receivers_.insert(subflow.dst);
  subflow.pcie =
      PcieCourse(turn_.network, subflow.src, subflow.dst, probe.gpu_memory(), attempt.halves);
  for (const Crossing& crossing : subflow.pcie) pcie_wires_.insert(crossing.wire);
  for (uint32_t i = 0; i < (parts_ways ? attempt.queue_pairs : 1); ++i) {
    Subflow& added = subflows_.emplace_back(subflow);
    added.course =
        read ? attempt.CourseBack(turn_.network, i) : attempt.CourseOut(turn_.network, i);
    if (NeedsWayBack())
      added.back =
          read ? attempt.CourseOut(turn_.network, i) : attempt.CourseBack(turn_.network, i);
  }
}

// A lost packet is sent again with all that followed it in a round trip. If the repeat or the
// request for it is lost too, the sender waits for its timeout.
double Streams::MostRate(const Subflow& subflow) const {
  if (subflow.is_cut()) return 0;
  const Attempt& attempt = turn_.attempts[subflow.attempt];
  const Packets& packets = subflow.packets;
  const double round_trip = subflow.payload.seconds + subflow.control.seconds;
  const double window_bits =
      subflow.queue_pairs * attempt.queue_depth * packets.per_message * packets.bits;
  double most =
      std::min(turn_.network.fabric().port(attempt.initiator).rate_bps, window_bits / round_trip);
  const double loss = subflow.payload.loss +
                      (IsRead(attempt.probe) ? subflow.control.loss / packets.per_message : 0);
  if (loss > 0) {
    const double recovery = round_trip + (subflow.payload.loss + subflow.control.loss) *
                                             turn_.settings.timeout_seconds();
    most = packets.bits / (packets.bits / most + loss * recovery / subflow.queue_pairs);
  }
  if (const double factor = turn_.network.PairFactor(subflow.src, subflow.dst); factor < 1) {
    most = std::min(most, factor * turn_.network.fabric().port(subflow.src).rate_bps *
                              subflow.queue_pairs / attempt.queue_pairs);
  }
  if (attempt.pace_bps == 0) return most;
  return std::min(
      most, attempt.pace_bps / packets.payload_share * subflow.queue_pairs / attempt.queue_pairs);
}

double Streams::Capacity(const Phase& phase, WireId id) const {
  if (id >= std::ssize(turn_.network.wires()))
    return PcieWireBps(turn_.network, id) * (pcie_wires_.contains(id ^ 1) ? kDuplexShare : 1);
  const Wire& wire = turn_.network.wire(id);
  const v1::ProbeSettings& probe = turn_.settings.probe;
  // A wire that is out loses packets instead, which is all that a sprayed flow notices of it.
  const double factor = phase.FactorOf(id);
  const double rate = wire.rate_bps * (factor > 0 ? factor : 1);
  if (wire.tunnel_bytes > 0) {
    const double bits = PacketsOf(probe.mtu(), probe.message_size()).bits;
    return rate * bits / (bits + 8 * wire.tunnel_bytes);
  }
  if (wire.port == kNone) return rate;
  const Port& port = turn_.network.fabric().port(wire.port);
  const bool duplex = senders_.contains(wire.port) && receivers_.contains(wire.port);
  return std::min(rate, port.rate_bps / port.members * (duplex ? kDuplexShare : kOneWayShare) *
                            (probe.gpu_memory() ? wire.gpu_factor : 1));
}

void Streams::Share() {
  if (subflows_.empty()) return;
  totals_.resize(subflows_.size());
  for (Phase& phase : turn_.phases) {
    for (Subflow& subflow : subflows_) {
      subflow.payload = Cross(turn_.network, phase, subflow.course, subflow.packets.ip_bytes);
      subflow.control = NeedsWayBack()
                            ? Cross(turn_.network, phase, subflow.back, kSmallPacketBytes)
                            : subflow.payload;
      const bool broken = turn_.result.attempts[subflow.attempt].fails_at <= phase.begin;
      subflow.most_bps = broken ? 0 : MostRate(subflow);
      subflow.overflow = 0;
    }
    std::vector<double> capacities(turn_.network.wires().size());
    const auto capacity = [&](WireId id) {
      if (id >= std::ssize(capacities)) return Capacity(phase, id);
      return capacities[id] > 0 ? capacities[id] : capacities[id] = Capacity(phase, id);
    };
    ShareWires(turn_, phase, capacity, subflows_);
    rings_.KeepPace(phase, subflows_);
    if (AreSwitchesRead()) CountQueues(turn_, phase, capacity, subflows_);
    for (const int attempt : attempts_) turn_.result.attempts[attempt].phase_bps.push_back(0);
    for (size_t i = 0; i < subflows_.size(); ++i) Record(phase, subflows_[i], totals_[i]);
  }
}

void Streams::Record(const Phase& phase, const Subflow& subflow, Totals& totals) {
  AttemptResult& result = turn_.result.attempts[subflow.attempt];
  result.phase_bps.back() += subflow.bps * subflow.packets.payload_share;
  totals.mean_bps += subflow.bps * (phase.seconds() / turn_.settings.seconds);
  totals.lost_packets +=
      subflow.PacketsIn(phase.seconds()) * (subflow.payload.loss + subflow.overflow);
  totals.cut_since = subflow.is_cut() ? std::min(totals.cut_since, phase.begin) : kNever;
  if (!subflow.is_cut()) return;
  totals.cut_seconds += phase.seconds();
  const double gives_up = totals.cut_since + turn_.settings.patience_seconds();
  if (gives_up < phase.end) result.fails_at = std::min(result.fails_at, gives_up);
}

void Streams::CountLosses(const Subflow& subflow, const Totals& totals) {
  const Attempt& attempt = turn_.attempts[subflow.attempt];
  Chance& chance = turn_.chance;
  const bool read = IsRead(attempt.probe);
  const double packets = totals.mean_bps * turn_.settings.seconds / subflow.packets.bits;
  const double messages = packets / subflow.packets.per_message;
  // What is lost while a path is cut shows as timeouts only.
  const double control_loss = subflow.is_cut() ? 0 : subflow.control.loss;
  const double payload_loss = subflow.is_cut() ? 0 : subflow.payload.loss;
  const bool sprayed =
      (turn_.network.SpraysFrom(read ? attempt.target : attempt.initiator) || attempt.ece) &&
      subflow.course.size() > 2;
  if (!sprayed && totals.lost_packets + totals.cut_seconds + control_loss == 0) return;
  const uint64_t gaps = chance.Count(totals.lost_packets);
  const uint64_t lost_requests = read ? chance.Count(messages * control_loss) : 0;
  const uint64_t reordered = sprayed ? chance.Count(packets * kReorderedShare) : 0;
  turn_.result.counters[attempt.target].out_of_sequence += read ? lost_requests : gaps + reordered;
  PortCounters& requester = turn_.result.counters[attempt.initiator];
  requester.sequence_errors += gaps + lost_requests + reordered;
  requester.timeouts += std::floor(totals.cut_seconds / turn_.settings.timeout_seconds());
  if (totals.mean_bps == 0) return;
  requester.timeouts += chance.Count(
      static_cast<double>(gaps + lost_requests) * (payload_loss + control_loss) + control_loss);
}

// A queue pair that is cut off sends its window again at each timeout.
void Streams::CountAtSwitches(const Subflow& subflow, const Totals& totals) {
  const TurnSettings& settings = turn_.settings;
  const double tries = std::ceil(std::min(totals.cut_seconds, settings.patience_seconds()) /
                                 settings.timeout_seconds());
  const double window = subflow.queue_pairs * turn_.attempts[subflow.attempt].queue_depth *
                        subflow.packets.per_message;
  const double packets = totals.mean_bps * settings.seconds / subflow.packets.bits + tries * window;
  CountPackets(turn_, subflow.course, packets, subflow.packets.ip_bytes);
  CountPackets(turn_, subflow.back,
               packets * (1 - subflow.payload.loss) / subflow.packets.per_message,
               kSmallPacketBytes);
}

void Streams::Carry(const Subflow& subflow, const Totals& totals) {
  const Attempt& attempt = turn_.attempts[subflow.attempt];
  const TurnSettings& settings = turn_.settings;
  const Packets& packets = subflow.packets;
  AttemptResult& result = turn_.result.attempts[subflow.attempt];
  const double messages = totals.mean_bps * settings.seconds / packets.bits / packets.per_message;
  const uint64_t completed =
      subflow.payload.loss > 0 ? turn_.chance.Count(messages) : static_cast<uint64_t>(messages);
  for (int i = 0; i < subflow.queue_pairs; ++i)
    result.seen.add_queue_pair_messages(completed / subflow.queue_pairs);
  result.seen.set_payload_bps(result.seen.payload_bps() + totals.mean_bps * packets.payload_share);
  CountLosses(subflow, totals);
  if (AreSwitchesRead()) CountAtSwitches(subflow, totals);
  const Fabric& fabric = turn_.network.fabric();
  const bool has_bond = fabric.port(subflow.src).members + fabric.port(subflow.dst).members > 2;
  for (const Crossing& crossing :
       has_bond ? absl::MakeConstSpan(subflow.course) : absl::Span<const Crossing>()) {
    const PortId port = turn_.network.wire(crossing.wire).port;
    if (port != kNone && fabric.port(port).members > 1)
      turn_.result.bond_bytes[crossing.wire] += totals.mean_bps / 8 * settings.seconds;
  }

  if (attempt.probe == v1::PROBE_RING) return;  // It stalls or drains as a whole.
  if (completed < static_cast<uint64_t>(subflow.queue_pairs)) return Stall(settings, 0, result);
  const double drain_seconds = subflow.bps > 0
                                   ? subflow.queue_pairs * attempt.queue_depth *
                                         packets.per_message * packets.bits / subflow.bps
                                   : kNever;
  result.drained &= drain_seconds <= settings.grace_seconds;
  result.seconds =
      std::max(result.seconds, settings.seconds + std::min(drain_seconds, settings.grace_seconds));
}

void Streams::Conclude(int index) {
  const Attempt& attempt = turn_.attempts[index];
  const v1::ProbeSettings& probe = turn_.settings.probe;
  AttemptResult& result = turn_.result.attempts[index];
  v1::FlowResult& seen = result.seen;
  if (result.fails_at != kNever) {
    *seen.mutable_problem() = RetriesExceeded();
    result.drained = false;
  }
  if (seen.payload_bps() == 0) return;
  if (IsBandwidth(attempt.probe) && !turn_.settings.sampled) {
    const double ceiling = turn_.network.fabric().port(attempt.initiator).rate_bps *
                           PayloadShare({probe.mtu(), probe.message_size()});
    seen.set_payload_bps(std::min(ceiling, Noisy(seen.payload_bps(), 0.3, 0.9, turn_.chance)));
  }
  const double bytes = seen.payload_bps() / 8 * turn_.settings.seconds;
  const bool returns = PayloadReturns(attempt.probe);
  turn_.result.counters[returns ? attempt.target : attempt.initiator].sent_bytes += bytes;
  turn_.result.counters[returns ? attempt.initiator : attempt.target].received_bytes += bytes;
}

void Streams::Finish() {
  for (size_t i = 0; i < subflows_.size(); ++i) Carry(subflows_[i], totals_[i]);
  for (const int attempt : attempts_) Conclude(attempt);
  rings_.Finish();
}

}  // namespace railcheck::sim
