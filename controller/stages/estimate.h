#ifndef RAILCHECK_CONTROLLER_STAGES_ESTIMATE_H_
#define RAILCHECK_CONTROLLER_STAGES_ESTIMATE_H_

#include <cstdint>
#include <vector>

#include "controller/topology/fabric.h"
#include "controller/topology/scope.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

// What a stage will take on a healthy fabric. For `uplinks`, whose pairs depend on what tracing
// finds, `pairs` is 0 and `rounds` is the fewest that the fabric allows.
struct StageEstimate {
  int rounds = 0;
  int64_t pairs = 0;
  int uplinks = 0;
  double seconds = 0;
};

std::vector<StageEstimate> EstimateStages(const Fabric& fabric, const Scope& scope,
                                          const v1::Profile& profile);

// For the patterns.
StageEstimate EstimateUplinks(const Fabric& fabric, const Scope& scope, const v1::Stage& stage);
StageEstimate EstimateRounds(int rounds, double seconds_each);

// Distinct ordered pairs over all stages.
int64_t CountPairs(const Fabric& fabric, const Scope& scope, const v1::Profile& profile);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_ESTIMATE_H_
