#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_GRADE_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_GRADE_H_

#include <string>

#include "controller/model/measurement.h"
#include "controller/paths/link_reservations.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// What is wrong, mildest first: of two symptoms of one part, the later explains the earlier.
enum class Symptom : uint8_t {
  kNone,
  kSlow,
  kDelay,
  kLoss,
  kBlackHole,  // Small messages pass, and full-size packets do not.
  kCorrupt,
  kError,
  kUnreachable,
  kNeighbour,
  // These are read from a port's own state, not from a probe.
  kWrongSpeed,
  kLowMtu,
  kLinkDown,
};

// One measurement held against its limit.
struct Grade {
  Symptom symptom = Symptom::kNone;
  double figure = 0;    // Payload bits a second, or the median in nanoseconds.
  double limit = 0;     // In the same unit.
  double expected = 0;  // The payload ceiling; bandwidth only.
  uint32_t losses = 0;
};

// Requires WasMeasured(measurement.outcome).
Grade GradeOf(const v1::FabricSpec& spec, const v1::Stage& stage, const Flow& flow,
              const Measurement& measurement);

// A graded flow, with the paths that it took.
struct Observation {
  Flow flow;
  Route route;  // In the direction of the payload.
  Grade grade;
  std::string detail;
};

// "gpu0/0 -> gpu1/0 write_bw: 9.9 Mb/s (limit 16.7 Mb/s)". The arrow follows the payload.
std::string Describe(const Fabric& fabric, const Observation& observation);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_GRADE_H_
