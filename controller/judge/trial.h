#ifndef RAILCHECK_CONTROLLER_JUDGE_TRIAL_H_
#define RAILCHECK_CONTROLLER_JUDGE_TRIAL_H_

#include <vector>

#include "controller/judge/grade.h"

namespace railcheck {

// One experiment in a retest round. Nothing else in the round touches its links.
struct Trial {
  struct Leg {
    Route route;
    ProbeSet probes;
    double offered_bps = 0;
  };

  LinkId target = kNone;  // The link that it tests, or kNone if it repeats a pair's probes.
  bool duplex = false;
  std::vector<Leg> legs;  // Several where one flow cannot fill the target.
};

// A flow's `trial` is its index in `trials`.
Round RetestRound(const Fabric& fabric, const std::vector<Trial>& trials,
                  const v1::ProbeSettings& settings);

// The trial's bad results, one for each leg: the observation that says most about the cause.
// Latency above the limit counts only if the stage judges that probe.
std::vector<Observation> Diagnose(const std::vector<Observation>& trial, ProbeSet judged);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_JUDGE_TRIAL_H_
