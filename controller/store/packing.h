#ifndef RAILCHECK_CONTROLLER_STORE_PACKING_H_
#define RAILCHECK_CONTROLLER_STORE_PACKING_H_

#include <vector>

#include "absl/status/statusor.h"
#include "controller/model/measurement.h"
#include "controller/model/trace.h"
#include "railcheck/v1/store.pb.h"

namespace railcheck {

// It must have been graded. Of each grade, the symptom, the figure, the limit and the losses come
// back.
v1::PackedRound PackRound(const RoundResult& result);

// Fails with DataLoss unless the columns agree with each other and with the run's `record`.
absl::StatusOr<RoundResult> UnpackRound(const v1::PackedRound& packed, const v1::RunRecord& record);

v1::PackedTraces PackTraces(const std::vector<Trace>& traces);
absl::StatusOr<std::vector<Trace>> UnpackTraces(const v1::PackedTraces& packed);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STORE_PACKING_H_
