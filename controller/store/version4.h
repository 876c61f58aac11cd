#ifndef RAILCHECK_CONTROLLER_STORE_VERSION4_H_
#define RAILCHECK_CONTROLLER_STORE_VERSION4_H_

#include "controller/model/measurement.h"
#include "railcheck/v1/store.pb.h"

namespace railcheck {

// Database version 4 stored no grades. This gives a grade, which has its figure and losses, the
// symptom and limit that it had in that release. It must never follow today's rules.
void GradeAsVersion4(const v1::RunRecord& record, int stage, const Flow& flow,
                     const Measurement& measurement, Grade& grade);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STORE_VERSION4_H_
