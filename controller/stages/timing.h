#ifndef RAILCHECK_CONTROLLER_STAGES_TIMING_H_
#define RAILCHECK_CONTROLLER_STAGES_TIMING_H_

#include <algorithm>
#include <cstdint>

#include "controller/stages/estimate.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

// The workloads' own choices, where a stage leaves them open.

// Congestion control needs longer to settle than one flow on an idle path.
inline uint64_t LoadMicros(const v1::Stage& stage) {
  return std::max<uint64_t>(stage.probe().duration_us(), 1'000'000);
}

// A ring never makes up a pause of any of its ranks, so one must not weigh much.
inline uint64_t RingMicros(const v1::Stage& stage) { return 3 * LoadMicros(stage); }

// TCP connects within the first half of it, which leaves room for one lost SYN.
inline uint64_t FrontendMicros(const v1::Stage& stage) {
  return std::max<uint64_t>(stage.probe().duration_us(), 2'000'000);
}

inline uint64_t LengthMicros(const v1::Stage& stage) {
  if (stage.length_us() > 0) return stage.length_us();
  return (stage.pattern() == v1::PATTERN_SOAK ? 30 : 5) * uint64_t{60'000'000};
}

inline uint64_t IntervalMicros(const v1::Stage& stage) {
  if (stage.interval_us() > 0) return stage.interval_us();
  return stage.pattern() == v1::PATTERN_SOAK ? 1'000'000 : 20'000;
}

inline int GroupSize(const v1::Stage& stage) {
  return stage.group_size() > 0 ? stage.group_size() : 32;
}
inline int Senders(const v1::Stage& stage) { return stage.senders() > 0 ? stage.senders() : 8; }

// A soak starts new queue pairs this often, so that one that broke is soon replaced.
inline uint64_t SoakRoundMicros(const v1::Stage& stage) {
  return std::max<uint64_t>(30'000'000, 10 * IntervalMicros(stage));
}

// Why the stage cannot apply to the scope even when every port works, or null.
const char* WhyNotApplicable(const Fabric& fabric, const Scope& scope, const v1::Stage& stage);

// Without the tracing that soak and failover do first.
StageEstimate EstimateWorkload(const Fabric& fabric, const Scope& scope, const v1::Stage& stage);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_TIMING_H_
