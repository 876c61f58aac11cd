#include "agent/probe/probes.h"

#include "absl/strings/str_cat.h"
#include "agent/verbs/problem.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

using Factory = std::unique_ptr<Flow> (*)(Connection&, const FlowOrder&);

constexpr struct {
  v1::Probe probe;
  Factory initiator;
  Factory target;
} kProbes[] = {
    {v1::PROBE_WRITE_BW, MakeBandwidthInitiator, MakePassiveTarget},
    {v1::PROBE_READ_BW, MakeBandwidthInitiator, MakePassiveTarget},
    {v1::PROBE_WRITE_LAT, MakeWriteLatencyEnd, MakeWriteLatencyEnd},
    {v1::PROBE_READ_LAT, MakeReadLatencyInitiator, MakePassiveTarget},
    {v1::PROBE_RING, MakeRingInitiator, MakeRingTarget},
    {v1::PROBE_HEARTBEAT, MakeHeartbeatSender, MakeHeartbeatListener},
};

absl::Status CheckOrder(const Connection& connection, const FlowOrder& order) {
  const bool ring = order.probe == v1::PROBE_RING;
  const bool heartbeat = order.probe == v1::PROBE_HEARTBEAT;
  if (ring != connection.in_ring() || heartbeat != connection.unreliable()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the connection was not prepared for ", v1::Probe_Name(order.probe)));
  }
  if (ring && order.ring == nullptr) {
    return Failure(v1::OUTCOME_SKIPPED, "this port's other connection in the ring is missing");
  }
  if (heartbeat && order.interval_us == 0) {
    return absl::InvalidArgumentError("heartbeats need an interval");
  }
  // Rounding can leave one tick between margins that meet.
  if (order.duration != 0 && order.duration - 2 * order.margin <= 1) {
    return absl::InvalidArgumentError("the margins leave no time to measure; raise the duration");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Flow>> MakeFlow(Connection& connection, const FlowOrder& order) {
  for (const auto& row : kProbes) {
    if (row.probe != order.probe) continue;
    RETURN_IF_ERROR(CheckOrder(connection, order));
    RETURN_IF_ERROR(connection.Claim(order.probe));
    return (connection.initiator() ? row.initiator : row.target)(connection, order);
  }
  return absl::UnimplementedError(
      absl::StrCat("this agent has no probe number ", order.probe, "; upgrade it"));
}

}  // namespace railcheck::agent
