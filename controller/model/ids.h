#ifndef RAILCHECK_CONTROLLER_MODEL_IDS_H_
#define RAILCHECK_CONTROLLER_MODEL_IDS_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"

namespace railcheck {

// Indexes into a Fabric's tables.
using HostId = int;
using PortId = int;
using SwitchId = int;
using UplinkId = int;
using LinkId = int;  // One direction of a cable, or of a set of cables.
inline constexpr int kNone = -1;

// The links that a packet crosses, from the sender's port to the receiver's.
using Path = absl::InlinedVector<LinkId, 6>;

// A stable hash of two numbers. Every choice that looks random comes from the run's seed through
// this, so that a run can be repeated.
constexpr uint64_t Mix(uint64_t a, uint64_t b) {
  uint64_t x = a * 0x9E3779B97F4A7C15ULL + b + 0x632BE59BD9B4E019ULL;
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL;
  return x ^ (x >> 31);
}

constexpr uint64_t PairKey(PortId src, PortId dst) {
  return static_cast<uint64_t>(src) << 32 | static_cast<uint32_t>(dst);
}

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MODEL_IDS_H_
