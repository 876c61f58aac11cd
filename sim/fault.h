#ifndef RAILCHECK_SIM_FAULT_H_
#define RAILCHECK_SIM_FAULT_H_

#include <cstdint>

#include "absl/time/time.h"
#include "controller/model/part.h"

namespace railcheck::sim {

// Something wrong with a simulated fabric. Only the simulated network ever sees it.
struct Fault {
  enum class Kind : uint8_t { kSlow, kLoss, kBlackHole, kMtu, kDown, kDelay };
  // Up leads away from the hosts, so it is the direction in which a port sends.
  enum class Direction : uint8_t { kBoth, kUp, kDown };

  Part part;
  Kind kind = Kind::kSlow;
  Direction direction = Direction::kBoth;
  double factor = 1;     // Slow: the share of its rate that is left.
  double rate = 0;       // Loss: the share of packets that are dropped.
  uint32_t bytes = 0;    // MTU: larger IP packets are dropped.
  absl::Duration delay;  // Added to each packet.
};

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_FAULT_H_
