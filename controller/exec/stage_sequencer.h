#ifndef RAILCHECK_CONTROLLER_EXEC_STAGE_SEQUENCER_H_
#define RAILCHECK_CONTROLLER_EXEC_STAGE_SEQUENCER_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "controller/model/schedule.h"
#include "controller/model/step.h"
#include "controller/results/judge.h"
#include "controller/stages/estimate.h"
#include "controller/stages/uplink_planner.h"
#include "railcheck/v1/operator.pb.h"

namespace railcheck {

// What a run does next: each stage's screening rounds, the retests that the judge asks for, and
// then the same for what agents missed in any stage so far.
class StageSequencer {
 public:
  // All arguments must outlive this.
  StageSequencer(const Fabric& fabric, const Scope& scope, const v1::Profile& profile, Judge& judge,
                 PathCache& paths, uint64_t seed);

  // Before the first step, for each round of the routing survey.
  void NoteExperiment(const RoundResult& result);

  // `idle` means that every step so far has been carried out and judged. Without that, only
  // screening rounds can be given, and a finished step means "not yet".
  Step Next(bool idle);
  // The arguments of the calls since this was last called. The same calls, between the same
  // results, give the same steps.
  std::vector<bool> TakeAsks() { return std::exchange(asks_, {}); }

  bool done() const { return stage_ == profile_.stages_size(); }
  const v1::Stage& stage() const { return profile_.stages(stage_); }

  // After the last stage: goes on with the links that the judge wants loaded again.
  void BeginReload();

  void NoteScreened() { ++rounds_done_; }
  int stages_done() const { return stages_done_; }
  void DescribeProgress(v1::RunProgress& progress) const;

  // Tells the judge of the pairs that have not been given out, and will not be.
  void Abandon();

 private:
  enum class Phase : uint8_t { kNotBegun, kScreening, kRetesting, kReloading };

  Schedule ScheduleOf(int stage) const;
  void BeginStage();
  Step NextScreening();
  Round RoundOf(const Pairs& pairs) const;
  Round MakeUpRound(const PairCoverage::MakeUps& batch) const;
  void EndStage();
  void KeepKeysToSend(std::vector<FlowKey>& keys);

  const Fabric& fabric_;
  const Scope& scope_;
  const v1::Profile& profile_;
  Judge& judge_;
  PathCache& paths_;
  const uint64_t seed_;
  const std::vector<StageEstimate> estimates_;
  DisjointLabels disjoint_;

  int stage_ = 0;
  int stages_done_ = 0;
  std::vector<PairCoverage::MakeUps> make_ups_;  // If there are any, the stage is being made up.
  std::vector<int> make_up_passes_;              // By stage.
  std::vector<bool> asks_;
  Phase phase_ = Phase::kNotBegun;
  Schedule schedule_;
  std::optional<Round> load_;  // For rare loss; it goes before the schedule's next round.
  int next_round_ = 0;
  int rounds_done_ = 0;
  std::optional<UplinkPlanner> uplinks_;
  std::vector<FlowKey> held_traces_;  // They wait until no probe loads the fabric.
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_STAGE_SEQUENCER_H_
