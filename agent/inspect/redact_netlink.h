#ifndef RAILCHECK_AGENT_INSPECT_REDACT_NETLINK_H_
#define RAILCHECK_AGENT_INSPECT_REDACT_NETLINK_H_

#include "agent/inspect/pseudonyms.h"
#include "railcheck/v1/bundle.pb.h"

namespace railcheck::agent {

// Bytes do not show what they hold, so only the kinds of request and the attributes that are known
// to be harmless stay. Addresses and the serials of modules are replaced.
void RedactNetlink(v1::Bundle& bundle, Pseudonyms& pseudonyms);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_INSPECT_REDACT_NETLINK_H_
