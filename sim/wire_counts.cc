#include "sim/wire_counts.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"

namespace railcheck::sim {

void CountPackets(Turn& turn, const Course& course, double packets, uint32_t ip_bytes) {
  constexpr double kFrameBytes = 18;
  const Network& network = turn.network;
  const auto sender_of = [&](const Crossing& crossing) {
    return network.wire(crossing.wire ^ 1).to;
  };
  absl::flat_hash_map<SwitchId, double> shares;  // Of all that leaves each.
  for (const Crossing& crossing : course) shares[sender_of(crossing)] += crossing.share;
  absl::flat_hash_map<SwitchId, double> arrived = {{kNone, packets}};
  for (const Crossing& crossing : course) {
    const Wire& wire = network.wire(crossing.wire);
    const double sent = arrived[sender_of(crossing)] * crossing.share / shares[sender_of(crossing)];
    const double loss = wire.LossOf(ip_bytes);
    const double lost =
        loss >= 1 ? sent : std::min(sent, static_cast<double>(turn.chance.Count(sent * loss)));
    arrived[wire.to] += sent - lost;
    turn.result.wires[crossing.wire].Add(
        {.sent = sent,
         .received = sent - lost,
         .sent_octets = sent * (ip_bytes + kFrameBytes),
         .received_octets = (sent - lost) * (ip_bytes + kFrameBytes),
         .damaged = network.UplinkHas(crossing.wire, Fault::Kind::kCrcErrors) ? lost : 0},
        1);
  }
}

void CountQueues(Turn& turn, const Phase& phase, const std::function<double(WireId)>& capacity,
                 const std::vector<Subflow>& subflows) {
  constexpr double kMarkedShare = 0.02;
  constexpr double kPausesPerSecond = 2'000;
  const Network& network = turn.network;
  absl::flat_hash_map<WireId, double> loads;
  for (const Subflow& subflow : subflows) {
    for (const Crossing& crossing : subflow.course)
      loads[crossing.wire] += subflow.bps * crossing.share;
  }
  absl::flat_hash_set<WireId> full;
  for (const auto& [wire, bps] : loads) {
    if (bps >= 0.999 * capacity(wire)) full.insert(wire);
  }
  absl::flat_hash_set<WireId> paused;
  for (const Subflow& subflow : subflows) {
    for (const Crossing& crossing : subflow.course) {
      if (network.wire(crossing.wire).port != kNone || !full.contains(crossing.wire)) continue;
      const auto feeds = [&](const Crossing& other) {
        return network.wire(other.wire).to == network.wire(crossing.wire ^ 1).to;
      };
      if (std::all_of(subflow.course.begin(), subflow.course.end(), [&](const Crossing& other) {
            return !feeds(other) || full.contains(other.wire);
          }))
        continue;
      turn.result.wires[crossing.wire].marked +=
          kMarkedShare * crossing.share * subflow.PacketsIn(phase.seconds());
      for (const Crossing& other : subflow.course) {
        if (feeds(other)) paused.insert(other.wire);
      }
    }
  }
  for (const WireId wire : paused)
    turn.result.wires[wire].pauses += kPausesPerSecond * phase.seconds();
}

}  // namespace railcheck::sim
