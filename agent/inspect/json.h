#ifndef RAILCHECK_AGENT_INSPECT_JSON_H_
#define RAILCHECK_AGENT_INSPECT_JSON_H_

#include <string>

#include "agent/inspect/inspection.h"

namespace railcheck::agent {

// An object with `host` and `ports`, under the fields' own names. What is unset or empty is left
// out, counters are numbers, and GIDs are addresses.
std::string FormatJson(const Inspection& inspection);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_INSPECT_JSON_H_
