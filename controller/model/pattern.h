#ifndef RAILCHECK_CONTROLLER_MODEL_PATTERN_H_
#define RAILCHECK_CONTROLLER_MODEL_PATTERN_H_

#include "absl/time/time.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

// What a stage must prove.
enum class Subject : uint8_t {
  kPorts,    // Each port, with whichever partners can take part.
  kUplinks,  // Each link between switches. Its pairs depend on the paths that tracing finds.
  kPairs,    // Each pair of a matrix.
  kWhole,    // A workload.
};

// A workload loads many ports together and judges the whole. The other patterns judge pairs.
constexpr bool IsWorkload(v1::Pattern pattern) { return pattern >= v1::PATTERN_ALLREDUCE; }

// A workload that hosts run in a child of their agent, on GPUs or storage.
constexpr bool IsHostTest(v1::Pattern pattern) { return pattern >= v1::PATTERN_HOST_COPY; }

// Whether the operator says how long the whole stage lasts.
constexpr bool IsLong(v1::Pattern pattern) {
  return pattern == v1::PATTERN_SOAK || pattern == v1::PATTERN_FAILOVER;
}

inline constexpr absl::Duration kShortestLength = absl::Seconds(1);
inline constexpr absl::Duration kLongestLength = absl::Hours(30 * 24);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MODEL_PATTERN_H_
