#ifndef RAILCHECK_CONTROLLER_WATCH_LOSSY_PARTS_H_
#define RAILCHECK_CONTROLLER_WATCH_LOSSY_PARTS_H_

#include <vector>

#include "controller/watch/suspicions.h"

namespace railcheck {

struct LossSuspicion {
  Suspicion suspicion;
  std::vector<const Lane*> lanes;  // Those whose losses it accounts for.
};

// A lane that has lost nothing so far clears nothing, and one loss may be a stray. So parts are
// weighed by how likely they make the losses, and all that come near the likeliest are suspects.
std::vector<LossSuspicion> LossyParts(const LaneEvidence& evidence,
                                      const std::vector<const Lane*>& lanes);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_WATCH_LOSSY_PARTS_H_
