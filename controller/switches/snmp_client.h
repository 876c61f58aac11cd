#ifndef RAILCHECK_CONTROLLER_SWITCHES_SNMP_CLIENT_H_
#define RAILCHECK_CONTROLLER_SWITCHES_SNMP_CLIENT_H_

#include <netdb.h>

#include "absl/status/status.h"
#include "controller/switches/facts_builder.h"
#include "controller/switches/switch_request.h"

namespace railcheck {

using NameLookup = int (*)(const char*, const char*, const addrinfo*, addrinfo**);

// By SNMP v2c or v3, as the credentials are. Blocks for at most the request's patience before an
// SNMPv3 login, and as long again from there on.
absl::Status ReadBySnmp(const SwitchRequest& request, FactsBuilder& facts,
                        NameLookup look_up = getaddrinfo);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SWITCHES_SNMP_CLIENT_H_
