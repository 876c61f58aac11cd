#ifndef RAILCHECK_CONTROLLER_MONITOR_LOSSY_PARTS_H_
#define RAILCHECK_CONTROLLER_MONITOR_LOSSY_PARTS_H_

#include <vector>

#include "controller/monitor/suspicions.h"

namespace railcheck {

struct LossSuspicion {
  Suspicion suspicion;
  std::vector<const ProbePath*> probes;  // Those whose losses it accounts for.
};

// A probe path that has lost nothing so far clears nothing, and one loss may be a stray. So parts
// are weighed by how likely they make the losses, and all that come near the likeliest are
// suspects.
std::vector<LossSuspicion> LossyParts(const ProbeEvidence& evidence,
                                      const std::vector<const ProbePath*>& probes);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MONITOR_LOSSY_PARTS_H_
