#ifndef RAILCHECK_AGENT_VERBS_PROBLEM_H_
#define RAILCHECK_AGENT_VERBS_PROBLEM_H_

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// An error that remembers its outcome, so that it can travel in an absl::StatusOr.
absl::Status Failure(v1::Outcome outcome, absl::string_view detail,
                     absl::StatusCode code = absl::StatusCode::kFailedPrecondition);

// Requires an error. One that Failure did not make is a set-up error.
v1::Problem ToProblem(const absl::Status& status);

// strerror, safe on any thread.
std::string ErrorText(int error);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_VERBS_PROBLEM_H_
