#include "sim/rings.h"

#include <algorithm>
#include <map>
#include <utility>

#include "common/disjoint_sets.h"

namespace railcheck::sim {

// No order names a ring, so they are found by following each hop to the next rank.
Rings::Rings(Turn& turn) : turn_(turn) {
  absl::flat_hash_map<std::pair<PortId, uint32_t>, int> senders;
  for (int i = 0; i < std::ssize(turn.attempts); ++i) {
    const Attempt& hop = turn.attempts[i];
    if (hop.probe != v1::PROBE_RING) continue;
    senders[{hop.initiator, hop.ring.rank}] = i;
    hops_[i] = {};
  }
  if (hops_.empty()) return;
  DisjointSets sets(turn.attempts.size());
  std::vector<int> loose_ends;
  for (const auto& [index, unused] : hops_) {
    const Attempt& hop = turn.attempts[index];
    const auto next = senders.find({hop.target, (hop.ring.rank + 1) % std::max(hop.ring.size, 1U)});
    if (next == senders.end() || hop.ring.size < 2) {
      loose_ends.push_back(index);
    } else {
      sets.Join(index, next->second);
    }
  }
  std::map<int, Ring> rings;
  for (int i = 0; i < std::ssize(turn.attempts); ++i) {
    if (hops_.contains(i)) rings[sets.Find(i)].attempts.push_back(i);
  }
  for (const int index : loose_ends) rings[sets.Find(index)].whole = false;
  rings_.reserve(rings.size());
  for (auto& [first, ring] : rings) rings_.push_back(std::move(ring));
}

void Rings::KeepPace(const Phase& phase, std::vector<Subflow>& subflows) {
  if (rings_.empty()) return;
  struct Pace {
    double fair_bps = 0;  // Of payload.
    double latency = 0;
    double seconds = 0;  // For one chunk.
    double used = 0;     // The share of its fair rate.
  };
  std::vector<Pace> paces(turn_.attempts.size());
  for (const Subflow& subflow : subflows) {
    Pace& pace = paces[subflow.attempt];
    pace.fair_bps += subflow.bps * subflow.packets.payload_share;
    pace.latency = std::max(pace.latency, subflow.bps == 0 ? kNever : subflow.payload.seconds);
  }
  for (Ring& ring : rings_) {
    const double bits = 8.0 * turn_.attempts[ring.attempts.front()].ring.chunk_bytes;
    double step = ring.whole ? 0 : kNever;
    for (const int index : ring.attempts) {
      Pace& pace = paces[index];
      pace.seconds = pace.fair_bps > 0 ? pace.latency + bits / pace.fair_bps : kNever;
      step = std::max(step, pace.seconds);
    }
    ring.steps += phase.seconds() / step;
    for (const int index : ring.attempts) {
      Pace& pace = paces[index];
      Hop& hop = hops_[index];
      hop.alone_bps = bits / pace.seconds;
      hop.busy_seconds += phase.seconds() * (pace.seconds == kNever ? 1 : pace.seconds / step);
      pace.used = step == kNever ? 0 : bits / step / pace.fair_bps;
    }
  }
  for (Subflow& subflow : subflows) {
    if (hops_.contains(subflow.attempt)) subflow.bps *= paces[subflow.attempt].used;
  }
}

void Rings::Finish() {
  for (const Ring& ring : rings_) Finish(ring);
}

void Rings::Finish(const Ring& ring) {
  const RingPlace& place = turn_.attempts[ring.attempts.front()].ring;
  const double bits = Steady(8.0 * place.chunk_bytes * ring.steps, turn_.chance);
  const bool stalled = ring.steps < 1;
  for (const int index : ring.attempts) {
    const Hop& hop = hops_[index];
    AttemptResult& result = turn_.result.attempts[index];
    result.seconds = std::max(result.seconds, turn_.settings.seconds);
    result.seen.set_payload_bps(stalled ? 0 : bits / turn_.settings.seconds);
    // The first step waits for no other, so even a stalled ring shows which of its hops work.
    result.seen.mutable_ring()->set_busy_bps(stalled ? hop.alone_bps : bits / hop.busy_seconds);
    if (stalled) {
      result.drained = false;
      if (!result.seen.has_problem()) *result.seen.mutable_problem() = NothingCompleted();
    } else if (place.reduce) {
      result.seen.mutable_ring()->set_checked(ring.steps / (2 * (place.size - 1)));
    }
  }
}

}  // namespace railcheck::sim
