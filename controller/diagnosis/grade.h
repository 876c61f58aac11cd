#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_GRADE_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_GRADE_H_

#include <string>
#include <vector>

#include "controller/model/measurement.h"
#include "controller/model/observation.h"
#include "controller/paths/path_cache.h"

namespace railcheck {

// Holds each measurement against the stage's limits, and fills in `grades`.
void GradeRound(const Fabric& fabric, const v1::Stage& stage, RoundResult& result);

// One for each RDMA probe that ran, in order. Looking a path up costs time, so unless the round's
// labels may be `traced`, routes go through groups.
// `observations` is empty or holds an earlier call's, whose megabytes are then used again.
void Observe(const Fabric& fabric, const PathCache& paths, const RoundResult& result, bool traced,
             std::vector<Observation>& observations);

// "gpu0/0 -> gpu1/0 write_bw: 9.9 Mb/s (limit 16.7 Mb/s)". The arrow follows the payload.
std::string Describe(const Fabric& fabric, const Observation& observation);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_GRADE_H_
