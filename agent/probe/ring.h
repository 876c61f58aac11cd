#ifndef RAILCHECK_AGENT_PROBE_RING_H_
#define RAILCHECK_AGENT_PROBE_RING_H_

#include <endian.h>

#include <cstdint>

#include "agent/verbs/connection.h"

namespace railcheck::agent {

// Joins the two flows of a rank, which one worker runs.
struct RingJoint {
  const Connection& incoming;
  uint64_t arrived = 0;  // Steps that are whole, with all before them.
};

// The immediate that ends a step on each queue pair that carried part of it.
struct StepMark {
  uint16_t slot = 0;         // The step, modulo the size of the ring.
  uint16_t queue_pairs = 0;  // The step is whole when this many marks have come.

  uint32_t ToWire() const { return htobe32(uint32_t{slot} << 16 | queue_pairs); }
  static StepMark FromWire(uint32_t immediate) {
    const uint32_t word = be32toh(immediate);
    return {static_cast<uint16_t>(word >> 16), static_cast<uint16_t>(word)};
  }
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_PROBE_RING_H_
