#ifndef RAILCHECK_CONTROLLER_EXEC_ASSIGNMENT_H_
#define RAILCHECK_CONTROLLER_EXEC_ASSIGNMENT_H_

#include "absl/status/statusor.h"
#include "controller/topology/fabric.h"
#include "controller/topology/scope.h"
#include "railcheck/v1/operator.pb.h"

namespace railcheck {

// What a request asks for, in the fabric's terms.
struct Assignment {
  v1::Profile profile;
  Scope scope;
};

// Fails with InvalidArgument, in words for the operator.
absl::StatusOr<Assignment> ResolveRequest(const Fabric& fabric, const v1::RunRequest& request);

// Whether the fabric file says all that a run of the profile needs. A plan needs less.
absl::Status CheckRunnable(const v1::FabricSpec& spec, const v1::Profile& profile);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_ASSIGNMENT_H_
