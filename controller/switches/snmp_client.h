#ifndef RAILCHECK_CONTROLLER_SWITCHES_SNMP_CLIENT_H_
#define RAILCHECK_CONTROLLER_SWITCHES_SNMP_CLIENT_H_

#include "absl/status/status.h"
#include "controller/switches/facts_builder.h"
#include "controller/switches/switch_request.h"

namespace railcheck {

// By SNMP v2c or v3, as the credentials are. Blocks for about the request's patience at most.
absl::Status ReadBySnmp(const SwitchRequest& request, FactsBuilder& facts);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SWITCHES_SNMP_CLIENT_H_
