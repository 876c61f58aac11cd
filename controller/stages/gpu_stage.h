#ifndef RAILCHECK_CONTROLLER_STAGES_GPU_STAGE_H_
#define RAILCHECK_CONTROLLER_STAGES_GPU_STAGE_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "controller/checks/audit.h"
#include "controller/model/finding.h"
#include "controller/model/proof.h"

namespace railcheck {

// Which ports a stage with `gpu_hosts` leaves out, and what the report says of that. A profile has
// at most one such stage.
class GpuStage {
 public:
  GpuStage() = default;
  // Of any other stage, it leaves nothing out.
  GpuStage(const Fabric& fabric, const Scope& scope, const v1::Profile& profile, int index,
           const Audit& audit, const std::function<bool(PortId)>& usable);

  bool LeavesOut(PortId port) const { return left_out_.contains(port); }

  // A retest owes the stage to no port that can never take part.
  void Excuse(PortId port, Proof& proof) const;
  // Where the stage only tries GPU memory, a host that cannot set it up is untested, not faulty.
  void Reword(Finding& finding) const;
  std::vector<std::string> Notes(const Fabric& fabric, const Scope& scope) const;

 private:
  struct Omission {
    std::string cause;
    bool lasting = false;
  };

  void LeaveOutByFacts(const Fabric& fabric, PortId port, const Audit& audit);
  void LeaveOutByChecks(const Fabric& fabric, const Audit& audit);

  int index_ = kNone;
  bool only_tries_ = false;
  std::map<PortId, Omission> left_out_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_GPU_STAGE_H_
