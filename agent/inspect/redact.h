#ifndef RAILCHECK_AGENT_INSPECT_REDACT_H_
#define RAILCHECK_AGENT_INSPECT_REDACT_H_

#include "railcheck/v1/bundle.pb.h"

namespace railcheck::agent {

// Replaces or drops what would identify a host or its site. docs/troubleshooting.md lists what
// stays.
void RedactBundle(v1::Bundle& bundle);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_INSPECT_REDACT_H_
