#ifndef RAILCHECK_CONTROLLER_OPS_OPEN_FINDINGS_H_
#define RAILCHECK_CONTROLLER_OPS_OPEN_FINDINGS_H_

#include <string>
#include <vector>

#include "absl/time/time.h"
#include "controller/topology/fabric.h"
#include "railcheck/v1/upkeep.pb.h"

namespace railcheck {

// The open findings: what stands against each part now, whichever run found it, or the watch.

inline constexpr char kFromRun[] = "run";
inline constexpr char kFromWatch[] = "watch";

// Adds what an ended run found, and drops what it tested and did not find.
void EnterRun(const Fabric& fabric, const v1::Report& report, absl::Time now,
              v1::OpenFindings& open);

// Replaces those of the watch.
void EnterWatch(const std::vector<v1::ReportFinding>& findings, absl::Time now,
                v1::OpenFindings& open);
std::vector<v1::ReportFinding> OfTheWatch(const v1::OpenFindings& open);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_OPS_OPEN_FINDINGS_H_
