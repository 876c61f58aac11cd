#ifndef RAILCHECK_CONTROLLER_EXEC_HOST_CHOICE_H_
#define RAILCHECK_CONTROLLER_EXEC_HOST_CHOICE_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "controller/exec/job_detector.h"
#include "controller/exec/run_setting.h"
#include "controller/topology/scope.h"
#include "railcheck/v1/report.pb.h"
#include "railcheck/v1/store.pb.h"

namespace railcheck {

// Which of the hosts that a run was asked to test it takes, and which rounds of a sliced matrix.

using SkippedHosts = std::map<HostId, std::string>;  // With the reasons.

// Why the host must be left to an operator, or "".
std::string HoldOn(const RunSetting& setting, HostId host);

// Takes out of `scope` the subjects for which `reason` gives one.
void SkipHosts(const Fabric& fabric, const std::function<std::string(HostId)>& reason, Scope& scope,
               SkippedHosts& skipped);

// Cuts the profile and the scope down to what should take no more than `time`.
absl::Status KeepToBudget(const RunSetting& setting, absl::Duration time, v1::Profile& profile,
                          Scope& scope, SkippedHosts& skipped);

// Gives the record's sliced stages their rounds.
absl::Status ChooseSlices(Store& store, const Scope& scope, v1::RunRecord& record);

// Remembers the slices' pairs whose ports were tested, and whose hosts `reached` admits.
absl::Status RememberSlices(Store& store, const Fabric& fabric, const Scope& scope,
                            const v1::Profile& profile, const v1::Report& report,
                            const std::function<bool(HostId, HostId)>& reached);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_HOST_CHOICE_H_
