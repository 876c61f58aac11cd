#ifndef RAILCHECK_CONTROLLER_STAGES_WORKLOAD_STAGES_H_
#define RAILCHECK_CONTROLLER_STAGES_WORKLOAD_STAGES_H_

#include <deque>
#include <map>
#include <memory>
#include <optional>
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

  void Begin(int stage, WorkloadContext context);
  // Null if the stage is no workload, cannot apply, or has ended.
  Workload* current() const { return current_.get(); }
  // These two are for the current one. A finished step ends it.
  Step Next();
  void Fold(const RoundResult& result);

  Summary Summarise() const;

 private:
  void End();
  WorkloadOutcome OutcomeOf(int stage) const;

  const Fabric& fabric_;
  const Scope& scope_;
  const v1::Profile& profile_;
  int stage_ = kNone;
  std::unique_ptr<Workload> current_;
  std::vector<PortId> left_out_;  // Of the current one, for no fault of their own.
  std::set<PortId> unused_;       // Sound, and in none of its flows so far.
  std::set<PortPair> lossy_;
  std::deque<Round> checks_;  // Of those.
  std::map<int, WorkloadOutcome> ended_;
};

// Adds the loss that a workload saw to its result, whatever it made of its rates.
void NoteLoss(int64_t packets, bool is_fault, v1::WorkloadResult& result);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_WORKLOAD_STAGES_H_
