#ifndef RAILCHECK_CONTROLLER_STAGES_WORKLOAD_STAGES_H_
#define RAILCHECK_CONTROLLER_STAGES_WORKLOAD_STAGES_H_

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "controller/stages/workload.h"

namespace railcheck {

// A run's workloads: the one in progress, and what the earlier ones came to.
class WorkloadStages {
 public:
  struct Summary {
    std::vector<v1::WorkloadResult> results;  // One for each workload stage of the profile.
    std::vector<Finding> findings;
    std::vector<std::string> gaps;
  };

  // The references must outlive this.
  WorkloadStages(const Fabric& fabric, const Scope& scope, const v1::Profile& profile)
      : fabric_(fabric), scope_(scope), profile_(profile) {}

  void Begin(int stage, const WorkloadContext& context);
  // Null if the stage is no workload, cannot apply, or has ended.
  Workload* current() const { return current_.get(); }
  void Fold(const RoundResult& result);  // Into the current one.
  void End();

  Summary Summarise() const;

 private:
  WorkloadOutcome OutcomeOf(int stage) const;

  const Fabric& fabric_;
  const Scope& scope_;
  const v1::Profile& profile_;
  int stage_ = kNone;
  std::unique_ptr<Workload> current_;
  std::vector<PortId> left_out_;  // Of the current one, for no fault of their own.
  std::set<PortId> unused_;       // Sound, and in none of its flows so far.
  std::map<int, WorkloadOutcome> ended_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_WORKLOAD_STAGES_H_
