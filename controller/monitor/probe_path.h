#ifndef RAILCHECK_CONTROLLER_MONITOR_PROBE_PATH_H_
#define RAILCHECK_CONTROLLER_MONITOR_PROBE_PATH_H_

#include <cstdint>
#include <deque>

#include "absl/time/time.h"
#include "controller/model/ids.h"
#include "controller/model/trace.h"

namespace railcheck {

// One direction of a probe pair, and what has become of its packets. Its times are the watch's own,
// which stands still while the watch is paused.
struct ProbePath {
  struct Loss {
    absl::Time time;
    uint32_t packets = 0;
    uint32_t full_size = 0;
  };

  FlowKey key;
  Path path;
  absl::Time since;  // From when `losses` is complete for this path.
  bool running = false;
  bool dead = false;  // Several packets in a row have not arrived, and none has since.
  absl::Time heard = absl::InfinitePast();
  std::deque<Loss> losses;  // Within kLossWindow, apart from those while it was dead.

  // An initiator's probe path only: the shortest round trip of the last whole period, or 0.
  uint64_t round_trip_ns = 0;
  const ProbePath* back = nullptr;
};

inline constexpr absl::Duration kLossWindow = absl::Minutes(5);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MONITOR_PROBE_PATH_H_
