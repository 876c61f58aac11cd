#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_GPU_PATHS_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_GPU_PATHS_H_

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "controller/diagnosis/faults.h"
#include "controller/model/finding.h"
#include "controller/model/measurement.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// Tells a bad port from a bad way between its NIC and its GPU. Each port that is convicted with GPU
// memory is tried once more with host memory; if it is good then, the fabric is not at fault.
class GpuPaths {
 public:
  // The references must outlive this.
  GpuPaths(const Fabric& fabric, const Faults& faults) : fabric_(fabric), faults_(faults) {}

  // `stage` must outlive the next call.
  void BeginStage(const v1::Stage& stage);

  // Call when the stage's retests are over. Unset if nothing is left to try.
  std::optional<Round> Next(const std::function<bool(PortId)>& usable, uint64_t seed);
  void Fold(const RoundResult& result);

  // Turns a finding against such ports into one against their hosts.
  void Reword(Finding& finding) const;

 private:
  PortId PartnerOf(PortId port, const std::function<bool(PortId)>& free) const;

  const Fabric& fabric_;
  const Faults& faults_;
  const v1::Stage* stage_ = nullptr;
  size_t looked_at_ = 0;  // Faults.
  std::map<PortId, int> tries_left_;
  std::map<PortId, double> good_;  // With the lower of its two rates from host memory.
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_GPU_PATHS_H_
