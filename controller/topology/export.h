#ifndef RAILCHECK_CONTROLLER_TOPOLOGY_EXPORT_H_
#define RAILCHECK_CONTROLLER_TOPOLOGY_EXPORT_H_

#include <string>

#include "absl/status/statusor.h"
#include "railcheck/v1/operator.pb.h"
#include "railcheck/v1/store.pb.h"

namespace railcheck {

// The cabling of a run, as corrected by what its hosts heard of LLDP. Each fails with
// FailedPrecondition if the fabric has no cabling that the format can show.
absl::StatusOr<std::string> TopologyOfRun(const v1::RunRecord& record, const v1::Report& report,
                                          v1::TopologyRequest::Format format);

// The cabling as planned, and labelled so.
absl::StatusOr<std::string> TopologyOfPlan(const v1::FabricSpec& plan,
                                           v1::TopologyRequest::Format format);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_TOPOLOGY_EXPORT_H_
