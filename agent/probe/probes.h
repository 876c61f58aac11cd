#ifndef RAILCHECK_AGENT_PROBE_PROBES_H_
#define RAILCHECK_AGENT_PROBE_PROBES_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/probe/flow.h"

namespace railcheck::agent {

// Claims `connection`, and builds this end's part of the probe.
absl::StatusOr<std::unique_ptr<Flow>> MakeFlow(Connection& connection, const FlowOrder& order);

std::unique_ptr<Flow> MakeBandwidthInitiator(Connection& connection, const FlowOrder& order);
std::unique_ptr<Flow> MakeWriteLatencyEnd(Connection& connection, const FlowOrder& order);
std::unique_ptr<Flow> MakeReadLatencyInitiator(Connection& connection, const FlowOrder& order);
std::unique_ptr<Flow> MakeRingInitiator(Connection& connection, const FlowOrder& order);
std::unique_ptr<Flow> MakeRingTarget(Connection& connection, const FlowOrder& order);
std::unique_ptr<Flow> MakeHeartbeatSender(Connection& connection, const FlowOrder& order);
std::unique_ptr<Flow> MakeHeartbeatListener(Connection& connection, const FlowOrder& order);
// The end of a one-sided probe that the NIC serves alone.
std::unique_ptr<Flow> MakePassiveTarget(Connection& connection, const FlowOrder& order);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_PROBE_PROBES_H_
