#ifndef RAILCHECK_CONTROLLER_EXEC_SLICES_H_
#define RAILCHECK_CONTROLLER_EXEC_SLICES_H_

#include <functional>

#include "absl/status/status.h"
#include "controller/store/store.h"
#include "controller/topology/scope.h"
#include "railcheck/v1/report.pb.h"
#include "railcheck/v1/store.pb.h"

namespace railcheck {

// Which rounds of a sliced matrix a run takes.

// Gives the record's sliced stages their rounds.
absl::Status ChooseSlices(Store& store, const Scope& scope, v1::RunRecord& record);

// Remembers the slices' pairs whose ports were tested, and whose hosts `reached` admits.
absl::Status RememberSlices(Store& store, const Fabric& fabric, const Scope& scope,
                            const v1::Profile& profile, const v1::Report& report,
                            const std::function<bool(HostId, HostId)>& reached);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_SLICES_H_
