#ifndef RAILCHECK_CONTROLLER_STAGES_RARE_LOSS_LOAD_H_
#define RAILCHECK_CONTROLLER_STAGES_RARE_LOSS_LOAD_H_

#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "controller/model/observation.h"
#include "controller/model/schedule.h"
#include "controller/model/step.h"
#include "controller/stages/full_load.h"
#include "controller/stages/workload.h"

namespace railcheck {

// Short screens send too few packets to show rare loss. So between them a matrix loads all its
// ports at once, until they have sent what whole probes would have, with each pair on one path.
//
// That load is spread, which fills every link without a trace, and names no uplink. If it loses
// packets it is therefore repeated on pinned paths.
class RareLossLoad {
 public:
  RareLossLoad(WorkloadContext context, Schedule schedule);

  // Takes every round of the stage.
  void Fold(const RoundResult& result, const std::vector<Observation>& observations);

  // Takes each screening round as it is planned.
  std::optional<Round> After(const Round& screen);
  // Call it after the screens and their retests, for what is still owed.
  Step Next();

 private:
  Round SpreadRound(Pairs pairs, double seconds);
  void NoteScreen(const RoundResult& result);
  Step NextSpread();
  void Arrange();
  Step NextPinned();
  bool TouchesALossyPath(const FullLoad::Shift& shift) const;

  const WorkloadContext context_;
  const Schedule schedule_;
  v1::Stage writes_;  // The stage, with no other probe.
  double owed_bits_ = 0;
  double due_seconds_ = 0;  // For the screens since the last load.
  double planned_seconds_ = 0;
  int loads_ = 0;
  int last_loads_ = 0;        // After the screens.
  std::set<PortPair> lossy_;  // Spread pairs, by the direction of the payload.
  std::optional<FullLoad> pinned_;
  int arrangements_ = 0;
  int pinned_passes_ = 0;  // Through all the shifts.
  size_t next_shift_ = 0;
  bool has_lost_ = false;  // In this arrangement.
};

// How long one turn of that load takes for each such screening round.
double LoadSecondsFor(const Fabric& fabric, const v1::Stage& stage, const Round& screen);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_RARE_LOSS_LOAD_H_
