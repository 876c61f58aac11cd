#include "controller/store/version4.h"

#include "controller/model/wire.h"

namespace railcheck {

void GradeAsVersion4(const v1::RunRecord& record, int stage, const Flow& flow,
                     const Measurement& measurement, Grade& grade) {
  // By outcome, from OUTCOME_OK.
  constexpr Symptom kSymptoms[] = {Symptom::kNone,  Symptom::kUnreachable, Symptom::kUnreachable,
                                   Symptom::kError, Symptom::kCorrupt,     Symptom::kNeighbour};
  const v1::Limits& limits = record.profile().stages(stage).limits();
  const v1::ProbeSettings& probe = record.profile().stages(stage).probe();
  grade.symptom = kSymptoms[measurement.outcome - v1::OUTCOME_OK];
  if (!IsBandwidth(flow.probe)) {
    grade.limit = IsRead(flow.probe) ? limits.read_latency_ns() : limits.write_latency_ns();
    if (grade.symptom == Symptom::kNone && grade.figure > grade.limit)
      grade.symptom = Symptom::kDelay;
    return;
  }
  grade.limit =
      flow.offered_bps *
      PayloadShare({probe.mtu(), probe.message_size(), measurement.ipv6, measurement.vlan}) *
      (flow.duplex ? limits.duplex_bandwidth() : limits.bandwidth());
  if (grade.symptom == Symptom::kUnreachable && grade.gaps > 0) grade.symptom = Symptom::kLoss;
  if (grade.symptom != Symptom::kNone) return;
  const bool slow = grade.figure < grade.limit;
  if (slow) grade.symptom = Symptom::kSlow;
  if (grade.losses > 0 && (record.fabric().qos().lossless() || (slow && !flow.shared)))
    grade.symptom = Symptom::kLoss;
}

}  // namespace railcheck
