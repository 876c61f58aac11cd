#ifndef RAILCHECK_SIM_NEIGHBOURS_H_
#define RAILCHECK_SIM_NEIGHBOURS_H_

#include <cstdint>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/time/time.h"
#include "sim/network.h"

namespace railcheck::sim {

// How the ports find each other's MAC addresses.
class Neighbours {
 public:
  struct Contact {
    absl::Duration time;
    bool resolved = true;
  };

  Neighbours(const Network& network, uint64_t seed) : network_(network), seed_(seed) {}

  Contact Resolve(PortId from, PortId to);
  void Forget() { tried_.clear(); }

 private:
  const Network& network_;
  const uint64_t seed_;
  absl::flat_hash_set<std::pair<PortId, PortId>> tried_;  // Only towards faulty ports.
};

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_NEIGHBOURS_H_
