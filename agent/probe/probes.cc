#include "agent/probe/probes.h"

#include "absl/strings/str_cat.h"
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
};

}  // namespace

absl::StatusOr<std::unique_ptr<Flow>> MakeFlow(Connection& connection, const FlowOrder& order) {
  for (const auto& row : kProbes) {
    if (row.probe != order.probe) continue;
    RETURN_IF_ERROR(connection.Claim(order.probe));
    return (connection.initiator() ? row.initiator : row.target)(connection, order);
  }
  return absl::UnimplementedError(
      absl::StrCat("this agent has no probe number ", order.probe, "; upgrade it"));
}

}  // namespace railcheck::agent
