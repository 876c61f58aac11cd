#ifndef RAILCHECK_AGENT_PROBE_TRACER_H_
#define RAILCHECK_AGENT_PROBE_TRACER_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "agent/verbs/doorbell.h"
#include "agent/verbs/gid.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// Carries out one port's share of a trace order, and takes as long as the order says unless `stop`
// rings. `gids` is the port's GID table. The answer has an entry for each peer, in order.
v1::Traced TracePaths(const v1::TraceOrder& order, const std::vector<GidEntry>& gids,
                      const Doorbell& stop);

// The same for several ports side by side, on one thread.
using GidsOfRail = absl::FunctionRef<absl::StatusOr<std::vector<GidEntry>>(uint32_t rail)>;
v1::Traced TraceRails(const v1::TraceOrder& order, GidsOfRail gids_of, const Doorbell& stop);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_PROBE_TRACER_H_
