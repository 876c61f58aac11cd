#ifndef RAILCHECK_SIM_SUBFLOW_H_
#define RAILCHECK_SIM_SUBFLOW_H_

#include <cstdint>

#include "sim/turn.h"

namespace railcheck::sim {

// How an attempt's messages are cut up.
struct Packets {
  double per_message = 1;
  double payload_share = 1;
  double bits = 0;        // Of each, on the wire.
  uint32_t ip_bytes = 0;  // Of the largest.
};

// The queue pairs of an attempt that share a path.
struct Subflow {
  int attempt = 0;
  int queue_pairs = 1;
  PortId src = kNone;  // Of the payload.
  PortId dst = kNone;
  Packets packets;
  Course course;
  Course back;  // Of acknowledgements, or read requests.
  Course pcie;  // The payload's, over links that its ports share with others.

  // In the phase at hand. Rates are on the wire.
  Passage payload;
  Passage control;
  double most_bps = 0;
  double bps = 0;
  double overflow = 0;  // The share of its packets that a full queue drops.

  bool is_cut() const { return payload.loss >= 1 || control.loss >= 1; }
  double PacketsIn(double seconds) const { return bps * seconds / packets.bits; }
};

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_SUBFLOW_H_
