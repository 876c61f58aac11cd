#ifndef RAILCHECK_CONTROLLER_STAGES_PATTERN_H_
#define RAILCHECK_CONTROLLER_STAGES_PATTERN_H_

#include <memory>
#include <string>
#include <vector>

#include "controller/model/pattern.h"
#include "controller/model/schedule.h"
#include "controller/stages/estimate.h"
#include "controller/stages/workload.h"

namespace railcheck {

// Most patterns are held to the limits of a pair.
std::string PairLimitsText(const v1::Stage& stage);
StageEstimate EstimateSchedule(const Fabric& fabric, const Scope& scope, const v1::Stage& stage);

inline constexpr ProbeSet kAllProbes = {v1::PROBE_WRITE_BW, v1::PROBE_READ_BW, v1::PROBE_WRITE_LAT,
                                        v1::PROBE_READ_LAT};
inline constexpr ProbeSet kWriteProbes = {v1::PROBE_WRITE_BW, v1::PROBE_WRITE_LAT};

// All that the rest of the controller knows of a pattern. Each is one file, and one row in
// patterns.cc.
struct Pattern {
  const char* title = "";  // What it tests, for a reader who does not know railcheck.
  Subject subject = Subject::kWhole;
  ProbeSet default_probes = {
      v1::PROBE_WRITE_BW};  // A workload's are those with which it checks a pair.
  // For ports and pairs. It takes the ports in rising order.
  Schedule (*schedule)(const Fabric&, const std::vector<PortId>&) = nullptr;
  std::unique_ptr<Workload> (*make)(const WorkloadContext&) = nullptr;
  StageEstimate (*estimate)(const Fabric&, const Scope&, const v1::Stage&) = EstimateSchedule;
  std::string (*limits_text)(const v1::Stage&) = PairLimitsText;
  // Why a workload cannot apply even when every port works, or null.
  const char* (*why_not)(const Fabric&, const Scope&, const v1::Stage&) = nullptr;

  uint64_t default_length_us = 0;  // Of those whose length the operator gives.
  bool uses_every_port = false;    // So that a repaired port makes a retest repeat it.
  bool needs_uplinks = false;      // Those that no cabling file names are then a gap.
  bool travels_as_jobs = false;    // So it is sprayed where they are, and proves no single link.
  bool tests_frontend = false;     // A port then only stands for its host.
  bool sends_no_rdma = false;
  bool needs_no_rails = false;   // A profile of only such stages neither opens nor checks any.
  bool expects_silence = false;  // Some of its flows are meant not to connect.
  bool causes_loss = false;      // On a lossy fabric; so it judges its own.
  bool is_disturbed = false;     // The operator takes links away meanwhile.
  bool checks_count = false;     // The pairs that it checks are those of the run's coverage.
};

extern const Pattern kLineRatePattern, kUplinksPattern, kPerRailPattern, kCrossRailPattern,
    kAllPairsPattern, kAllReducePattern, kAllToAllPattern, kBisectionPattern, kIncastPattern,
    kSoakPattern, kFailoverPattern, kIsolationPattern, kFrontendPattern, kProbePattern,
    kHostCopyPattern, kNvlinkPattern, kNcclPattern, kStoragePattern;

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_PATTERN_H_
