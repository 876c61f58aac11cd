#include "controller/diagnosis/grade.h"

#include "absl/strings/str_cat.h"
#include "common/names.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/model/wire.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

Symptom SymptomOfOutcome(v1::Outcome outcome) {
  switch (outcome) {
    case v1::OUTCOME_STALLED:
    case v1::OUTCOME_RETRY_EXCEEDED:
      return Symptom::kUnreachable;
    case v1::OUTCOME_COMPLETION_ERROR:
      return Symptom::kError;
    case v1::OUTCOME_CORRUPT:
      return Symptom::kCorrupt;
    case v1::OUTCOME_NEIGHBOUR_UNRESOLVED:
      return Symptom::kNeighbour;
    default:
      return Symptom::kNone;
  }
}

Grade GradeLatency(const v1::Limits& limits, const Flow& flow, const Measurement& measurement) {
  Grade grade{.symptom = SymptomOfOutcome(measurement.outcome)};
  grade.figure = measurement.latency.p50_ns;
  grade.limit = IsRead(flow.probe) ? limits.read_latency_ns() : limits.write_latency_ns();
  if (grade.symptom == Symptom::kNone && grade.figure > grade.limit)
    grade.symptom = Symptom::kDelay;
  return grade;
}

}  // namespace

Grade GradeOf(const v1::FabricSpec& spec, const v1::Stage& stage, const Flow& flow,
              const Measurement& measurement) {
  if (!IsBandwidth(flow.probe)) return GradeLatency(stage.limits(), flow, measurement);

  Grade grade{.symptom = SymptomOfOutcome(measurement.outcome), .figure = measurement.payload_bps};
  grade.expected =
      flow.offered_bps * PayloadShare({stage.probe().mtu(), stage.probe().message_size(),
                                       measurement.ipv6, measurement.vlan});
  grade.limit = grade.expected *
                (flow.duplex ? stage.limits().duplex_bandwidth() : stage.limits().bandwidth());
  // Adaptive routing reorders packets on a healthy fabric.
  const uint32_t sequence_errors = spec.adaptive_routing() ? 0 : measurement.sequence_errors;
  grade.losses = sequence_errors + measurement.timeouts;
  if (grade.symptom == Symptom::kUnreachable && sequence_errors > 0) {
    grade.symptom = Symptom::kLoss;  // Something arrived, or nobody would have seen a gap.
  }
  if (grade.symptom != Symptom::kNone) return grade;

  const bool slow = grade.figure < grade.limit;
  // A lossy fabric may drop packets; there loss matters only as the cause of a low rate.
  if (grade.losses > 0 && (spec.qos().lossless() || (slow && !flow.shared))) {
    grade.symptom = Symptom::kLoss;
  } else if (slow) {
    grade.symptom = Symptom::kSlow;
  }
  return grade;
}

std::string Describe(const Fabric& fabric, const Observation& observation) {
  const Grade& grade = observation.grade;
  std::string text = absl::StrCat(PortName(fabric, observation.route.connection.src), " -> ",
                                  PortName(fabric, observation.route.connection.dst), " ",
                                  ProbeName(observation.flow.probe),
                                  observation.flow.duplex ? " (both ways at once): " : ": ");
  if (!observation.detail.empty()) {
    absl::StrAppend(&text, observation.detail);
  } else if (IsBandwidth(observation.flow.probe)) {
    absl::StrAppend(&text, FormatRate(grade.figure), " (limit ", FormatRate(grade.limit), ")");
  } else {
    absl::StrAppend(&text, "median ", FormatDuration(absl::Nanoseconds(grade.figure)), " (limit ",
                    FormatDuration(absl::Nanoseconds(grade.limit)), ")");
  }
  if (grade.symptom == Symptom::kLoss) {
    absl::StrAppend(
        &text, ", ",
        Count(grade.losses, "sequence error or timeout", "sequence errors and timeouts"));
  }
  return text;
}

}  // namespace railcheck
