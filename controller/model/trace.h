#ifndef RAILCHECK_CONTROLLER_MODEL_TRACE_H_
#define RAILCHECK_CONTROLLER_MODEL_TRACE_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "controller/model/ids.h"

namespace railcheck {

// The packets that one port sends to another under one flow label. They all take the same path.
struct FlowKey {
  PortId src = kNone;
  PortId dst = kNone;
  uint32_t label = 0;
  uint32_t queue_pair = 0;  // The destination's, where a trace must name a real one.

  friend bool operator==(const FlowKey&, const FlowKey&) = default;
  template <typename H>
  friend H AbslHashValue(H hash, const FlowKey& key) {
    return H::combine(std::move(hash), key.src, key.dst, key.label, key.queue_pair);
  }
};

// The first switch is the sender's own leaf, which needs no tracing.
inline constexpr int kFirstTracedHop = 2;

using HopsByPlane = std::map<int, int>;

struct Trace {
  FlowKey key;
  // The address that answered at each hop from kFirstTracedHop on, or "" for silence. Empty if the
  // trace could not be sent.
  std::vector<std::string> hops;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MODEL_TRACE_H_
