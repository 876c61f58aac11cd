#ifndef RAILCHECK_AGENT_VERBS_CONNECTION_SHAPE_H_
#define RAILCHECK_AGENT_VERBS_CONNECTION_SHAPE_H_

#include <cstdint>

#include "absl/status/status.h"
#include "agent/verbs/device.h"
#include "agent/verbs/payload.h"
#include "agent/verbs/queue_pair.h"
#include "railcheck/v1/agent.pb.h"

// How large the queues and the buffer of one end of a connection are.
namespace railcheck::agent {

inline constexpr uint32_t kLatencySends = 8;  // The first queue pair holds at least this many.
inline constexpr uint32_t kHeartbeatSends = 16;
inline constexpr uint32_t kHeartbeatReceives = 512;
// Each heartbeat in flight has a slot of this size for its first bytes. All share the rest.
inline constexpr uint32_t kHeartbeatSlot = BufferLayout::kLine;
// Each end of a two-way connection holds this many sends, and as many receives. The receives have
// the first slots.
inline constexpr uint32_t kTwoWayDepth = 32;
inline constexpr QueuePairShape kTwoWayShape{
    .sends = kTwoWayDepth, .receives = kTwoWayDepth, .pieces = 2};

bool IsMtu(uint32_t bytes);

// The round's settings, with what `end` replaces.
v1::ProbeSettings SettingsOf(v1::ProbeSettings settings, const v1::Prepare::End& end);

// These take the result of SettingsOf.
absl::Status CheckSettings(const v1::ProbeSettings& settings, const v1::Prepare::End& end,
                           const Device& device, const ibv_port_attr& port);
QueuePairShape ShapeOf(const v1::ProbeSettings& settings, const v1::Prepare::End& end,
                       uint32_t index);
BufferLayout LayoutOf(const v1::ProbeSettings& settings, const v1::Prepare::End& end);
BufferLayout TwoWayLayoutOf(const v1::ProbeSettings& settings);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_VERBS_CONNECTION_SHAPE_H_
