#ifndef RAILCHECK_CONTROLLER_MONITOR_SUSPICIONS_H_
#define RAILCHECK_CONTROLLER_MONITOR_SUSPICIONS_H_

#include <string>
#include <vector>

#include "absl/time/time.h"
#include "controller/diagnosis/grade.h"
#include "controller/monitor/probe_path.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// What the watch's probe paths say against which parts, at one moment.

struct Suspicion {
  std::vector<Part> suspects;  // Several, where the probe paths cannot tell them apart.
  Symptom symptom = Symptom::kNone;
  std::string fact;
  bool fails = true;
  absl::Duration to_confirm;  // For how long it must be seen.
  absl::Duration to_clear;    // For how long the parts must then be seen to do well.
  Measures measures;
};

struct ProbeEvidence {
  const Fabric& fabric;
  absl::Time now;
  absl::Duration interval;  // Between a probe path's packets.

  // Whether its packets are arriving now.
  bool IsHeard(const ProbePath& probe) const {
    return !probe.dead && now - probe.heard <= interval + absl::Milliseconds(1500);
  }
  bool IsLate(const ProbePath& probe) const {
    return probe.round_trip_ns > fabric.spec().upkeep().watch().round_trip_ns();
  }
};

// As ", such as gpu1/0 -> gpu2/0".
std::string SuchAs(const Fabric& fabric, PortId src, PortId dst);

// Each takes the probe paths that no finding of that symptom, or a graver one, accounts for.
std::vector<Suspicion> DeadParts(const ProbeEvidence& evidence,
                                 const std::vector<const ProbePath*>& probes);
std::vector<Suspicion> LateParts(const ProbeEvidence& evidence,
                                 const std::vector<const ProbePath*>& probes);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MONITOR_SUSPICIONS_H_
