#ifndef RAILCHECK_CONTROLLER_MONITOR_LOSSY_PARTS_H_
#define RAILCHECK_CONTROLLER_MONITOR_LOSSY_PARTS_H_

#include <vector>

#include "controller/monitor/suspicions.h"

namespace railcheck {

struct LossSuspicion {
  Suspicion suspicion;
  std::vector<const ProbePath*> probes;  // Those whose losses it accounts for.
};

// The parts that lose more than the watch's limit, at several moments.
std::vector<LossSuspicion> LossyParts(const ProbeEvidence& evidence,
                                      const std::vector<const ProbePath*>& probes);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MONITOR_LOSSY_PARTS_H_
