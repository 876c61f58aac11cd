#ifndef RAILCHECK_AGENT_INSPECT_REPLAY_H_
#define RAILCHECK_AGENT_INSPECT_REPLAY_H_

#include "agent/inspect/inspection.h"
#include "railcheck/v1/bundle.pb.h"

namespace railcheck::agent {

// Runs the readers on a recorded host. What they ask beyond the bundle is unknown; and since a file
// that it does not mention looks like one that the host lacked, the host then has an unknown
// "bundle".
Inspection ReplayBundle(const v1::Bundle& bundle);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_INSPECT_REPLAY_H_
