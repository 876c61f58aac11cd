#ifndef RAILCHECK_CONTROLLER_RESULTS_WAIVERS_H_
#define RAILCHECK_CONTROLLER_RESULTS_WAIVERS_H_

#include <string>
#include <vector>

#include "absl/time/time.h"
#include "controller/model/finding.h"
#include "controller/topology/fabric.h"
#include "railcheck/v1/report.pb.h"
#include "railcheck/v1/store.pb.h"

namespace railcheck {

using Waivers = google::protobuf::RepeatedPtrField<v1::Waiver>;
using ReportFindings = google::protobuf::RepeatedPtrField<v1::ReportFinding>;

void MarkExpiredWaivers(absl::Time now, Waivers& waivers);

// Gives each waiver the figures that it lacks: the worst among the findings that it is for. One
// that it has never changes, and once it has any it takes on no new alarm of light, heat or pause
// storms. One that is not among those `given` now takes them only from findings that it covers.
// Returns whether any waiver changed.
bool BindWaivers(const Fabric& fabric, const ReportFindings& findings, Waivers& waivers,
                 const Waivers& given = Waivers());

// The one of the same part and kind, or null.
const v1::Waiver* FindSameWaiver(const Waivers& among, const v1::Waiver& waiver);

// Decides anew whether a fault is waived, fails for being worse than its waiver, or just fails.
// Returns the waivers that are for it, by index.
std::vector<int> ApplyWaivers(const Fabric& fabric, const Waivers& waivers,
                              v1::ReportFinding& finding);

// A report's findings. Those of a release that stored no measures get the ones that the figures of
// their parts and the facts of their hosts give.
ReportFindings MeasuredFindings(const v1::Report& report, const v1::RunRecord& record);

std::string UnusedWaiverNote(const v1::Waiver& waiver);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_WAIVERS_H_
