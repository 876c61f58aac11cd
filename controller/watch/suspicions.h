#ifndef RAILCHECK_CONTROLLER_WATCH_SUSPICIONS_H_
#define RAILCHECK_CONTROLLER_WATCH_SUSPICIONS_H_

#include <string>
#include <vector>

#include "absl/time/time.h"
#include "controller/fabric/fabric.h"
#include "controller/judge/grade.h"
#include "controller/watch/lane.h"

namespace railcheck {

// What the watch's lanes say against which parts, at one moment.

struct Suspicion {
  std::vector<Part> suspects;  // Several, where the lanes cannot tell them apart.
  Symptom symptom = Symptom::kNone;
  std::string fact;
  bool fails = true;
  absl::Duration to_confirm;  // For how long it must be seen.
  absl::Duration to_clear;    // For how long the parts must then be seen to do well.
};

struct LaneEvidence {
  const Fabric& fabric;
  absl::Time now;
  absl::Duration beat;  // Between a lane's packets.

  // Whether its packets are arriving now.
  bool IsHeard(const Lane& lane) const {
    return !lane.dead && now - lane.heard <= beat + absl::Milliseconds(1500);
  }
  bool IsLate(const Lane& lane) const {
    return lane.round_trip_ns > fabric.spec().upkeep().watch().round_trip_ns();
  }
};

// As ", such as gpu1/0 -> gpu2/0".
std::string SuchAs(const Fabric& fabric, const Lane& lane);

// Each takes the lanes that no finding of that symptom, or a graver one, accounts for.
std::vector<Suspicion> DeadParts(const LaneEvidence& evidence,
                                 const std::vector<const Lane*>& lanes);
std::vector<Suspicion> LateParts(const LaneEvidence& evidence,
                                 const std::vector<const Lane*>& lanes);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_WATCH_SUSPICIONS_H_
