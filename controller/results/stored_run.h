#ifndef RAILCHECK_CONTROLLER_RESULTS_STORED_RUN_H_
#define RAILCHECK_CONTROLLER_RESULTS_STORED_RUN_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/strip.h"
#include "controller/model/finding.h"
#include "controller/topology/as_built.h"
#include "controller/topology/fabric.h"
#include "railcheck/v1/report.pb.h"
#include "railcheck/v1/store.pb.h"

namespace railcheck {

using RunNumber = int64_t;

// The values of a report's `state`.
inline constexpr char kQueued[] = "queued";
inline constexpr char kRunning[] = "running";
inline constexpr char kFinished[] = "finished";
inline constexpr char kCancelled[] = "cancelled";
inline constexpr char kInterrupted[] = "interrupted";

inline constexpr char kBaseline[] = "baseline";

v1::RunSummary SummaryOf(const v1::Report& report);

struct StoredRun {
  RunNumber number = 0;
  v1::Report report;
  v1::RunRecord record;  // Without a fabric if the run ended before it had surveyed its hosts.
};

// FailedPrecondition if retention has dropped the run's rounds and facts.
absl::Status CheckWhole(const v1::Report& report);

// What LLDP showed, unless the fabric file has no use for it.
std::vector<LldpNeighbor> LldpNeighborsOf(const v1::RunRecord& record, const Surveys& surveys);

// The fabric as that run's judge saw it.
Fabric FabricOf(const v1::RunRecord& record);

// "port:gpu017/3".
std::string PartOf(const v1::PortSummary& port);

// kNone if the fabric has no such port.
PortId FindPort(const Fabric& fabric, const v1::PortSummary& port);

// For each port of an earlier fabric, its id in `fabric`. kNone if it is gone, is another device
// now, or is held to another rate.
std::vector<PortId> PortsIn(const Fabric& fabric, const v1::FabricSpec& earlier);

// By port: it failed and is slow itself, so that its low rates are no collisions.
std::vector<bool> SlowPorts(const Fabric& fabric, const v1::Report& report);

v1::ReportFinding Written(const Fabric& fabric, const Finding& finding);
// The inverse, without any waiver and the parts that the fabric lacks. `pattern` is that of its
// workload.
Finding FindingFrom(const Fabric& fabric, const v1::ReportFinding& written,
                    const std::string& pattern);
Finding FindingFrom(const Fabric& fabric, const v1::ReportFinding& written,
                    const v1::Report& report);

// Whether it fails, or would but for a waiver.
inline bool IsFault(const v1::ReportFinding& finding) {
  return finding.severity() == "fail" || finding.has_waiver();
}

// Whether someone must go to its parts.
inline bool NeedsWork(const v1::ReportFinding& finding) {
  return IsFault(finding) || finding.kept_from_testing();
}

inline std::string SummaryWithoutWaiver(const v1::ReportFinding& finding) {
  return std::string(absl::StripSuffix(finding.summary(), finding.worse_than_waiver().words()));
}

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_STORED_RUN_H_
