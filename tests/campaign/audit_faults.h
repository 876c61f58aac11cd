#ifndef RAILCHECK_TESTS_CAMPAIGN_AUDIT_FAULTS_H_
#define RAILCHECK_TESTS_CAMPAIGN_AUDIT_FAULTS_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "controller/topology/fabric.h"
#include "railcheck/v1/report.pb.h"
#include "sim/fault.h"
#include "tests/campaign/score.h"

namespace railcheck {

// Adds up to eight faults that the host audit should find. Each is on a host and at a leaf with no
// other fault of its own, since a cause and a symptom on one port are rightly one finding.
void DrawAuditFaults(const Fabric& fabric, uint64_t seed, std::vector<sim::Fault>& faults);

// Matches those faults to the findings that name their check and their part, and takes these out
// of `findings`. A finding about a setting lists all parts that have it wrong, so each of its
// suspects is a claim of its own. A warning is a miss, unless the check can do no more than warn.
// A fault of an `indirect` kind may be named by any check or probe.
void ScoreAudit(const Fabric& fabric, const std::vector<sim::Fault>& faults,
                const std::set<sim::Fault::Kind>& indirect,
                std::vector<const v1::ReportFinding*>& findings, Score& score);

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_CAMPAIGN_AUDIT_FAULTS_H_
