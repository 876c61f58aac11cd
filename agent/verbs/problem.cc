#include "agent/verbs/problem.h"

#include <system_error>

#include "absl/strings/cord.h"

namespace railcheck::agent {
namespace {

constexpr char kOutcomePayload[] = "railcheck/outcome";

}  // namespace

absl::Status Failure(v1::Outcome outcome, absl::string_view detail, absl::StatusCode code) {
  absl::Status status(code, detail);
  status.SetPayload(kOutcomePayload, absl::Cord(v1::Outcome_Name(outcome)));
  return status;
}

v1::Problem ToProblem(const absl::Status& status) {
  v1::Outcome outcome = v1::OUTCOME_SETUP_ERROR;
  if (const auto name = status.GetPayload(kOutcomePayload)) {
    v1::Outcome_Parse(std::string{*name}, &outcome);
  }
  v1::Problem problem;
  problem.set_outcome(outcome);
  problem.set_detail(std::string{status.message()});
  return problem;
}

std::string ErrorText(int error) { return std::generic_category().message(error); }

}  // namespace railcheck::agent
