#ifndef RAILCHECK_CONTROLLER_EXEC_LABEL_SEARCH_H_
#define RAILCHECK_CONTROLLER_EXEC_LABEL_SEARCH_H_

#include <optional>
#include <vector>

#include "controller/exec/trace_driver.h"

namespace railcheck {

// Where switches hash on the destination queue pair, a label's path is known only for the number
// that it was traced with. This finds, for each real queue pair, a label that takes the planned
// path.
class LabelSearch {
 public:
  struct Target {
    FlowKey key;  // Its label is 0 until one is found.
    Path path;
  };

  // The references must outlive this.
  LabelSearch(const Fabric& fabric, const Surveys& surveys, const PathCache& paths,
              const v1::Stage& stage, std::vector<Target> targets, uint64_t seed);

  // As TraceDriver's.
  bool Proceed(uint32_t id, const std::function<bool(HostId)>& ready, Outbox& outbox);
  // Of the pass that was sent last.
  TraceDriver& tracer() { return *tracer_; }
  const TraceDriver& tracer() const { return *tracer_; }

  const std::vector<Target>& targets() const { return targets_; }

 private:
  void BeginBatch();
  void EndBatch();

  const Fabric& fabric_;
  const Surveys& surveys_;
  const PathCache& paths_;
  const v1::Stage& stage_;
  const uint64_t seed_;
  std::vector<Target> targets_;
  std::vector<int> ways_;  // By target, as the next one is.
  std::vector<int> tries_left_;
  std::vector<int> owners_;                             // The target of each of the batch's keys.
  absl::flat_hash_map<uint64_t, uint32_t> handed_out_;  // Labels, by pair of ports.
  std::optional<TraceDriver> tracer_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_LABEL_SEARCH_H_
