#ifndef RAILCHECK_AGENT_HOST_UNKNOWNS_H_
#define RAILCHECK_AGENT_HOST_UNKNOWNS_H_

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "railcheck/v1/host.pb.h"

namespace railcheck::agent {

using Unknowns = google::protobuf::RepeatedPtrField<v1::Unknown>;

// Records why `fact` could not be read. A fact keeps its first reason.
void AddUnknown(Unknowns& unknowns, absl::string_view fact, absl::string_view reason);
// `privilege` is recorded only if the error is a refusal.
void AddUnknown(Unknowns& unknowns, absl::string_view fact, const absl::Status& error,
                absl::string_view privilege = "");
// For a fact that the hardware or its driver cannot show, whatever the agent's privileges.
void AddBeyondHardware(Unknowns& unknowns, const std::string& fact, const std::string& reason);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_UNKNOWNS_H_
