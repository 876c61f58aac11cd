#ifndef RAILCHECK_CONTROLLER_SWITCHES_GNMI_CLIENT_H_
#define RAILCHECK_CONTROLLER_SWITCHES_GNMI_CLIENT_H_

#include "absl/status/status.h"
#include "controller/switches/facts_builder.h"
#include "controller/switches/switch_request.h"

namespace railcheck {

// Blocks for at most the request's patience, after the connection and the login.
absl::Status ReadByGnmi(const SwitchRequest& request, FactsBuilder& facts);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SWITCHES_GNMI_CLIENT_H_
