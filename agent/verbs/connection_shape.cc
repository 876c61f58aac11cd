#include "agent/verbs/connection_shape.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace railcheck::agent {
namespace {

constexpr uint32_t kDefaultInline = 220;  // perftest's. Larger only bloats the send queue.
constexpr uint32_t kLatencyReceives = 8;
constexpr uint32_t kMaxLatencySamples = 100'000'000;
constexpr uint32_t kLargestMtu = 4096;
// A ring's immediates give 16 bits each to a step and to a number of queue pairs.
constexpr int kMaxRingCount = UINT16_MAX;

struct Range {
  const char* name;
  int64_t value;
  int64_t least;
  int64_t most;
};

absl::Status CheckRanges(std::initializer_list<Range> ranges, const Device& device) {
  for (const Range& range : ranges) {
    if (range.value >= range.least && range.value <= range.most) continue;
    return absl::InvalidArgumentError(absl::StrFormat("%s is %d, and %s allows %d to %d",
                                                      range.name, range.value, device.name(),
                                                      range.least, range.most));
  }
  return absl::OkStatus();
}

absl::Status CheckRing(const v1::ProbeSettings& settings, const v1::Ring& ring,
                       const Device& device) {
  if (ring.chunk_bytes() == 0 || ring.chunk_bytes() % sizeof(uint32_t) != 0) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the ring's chunk is %d bytes; it must be a positive multiple of 4", ring.chunk_bytes()));
  }
  if (ring.reduce() && settings.gpu_memory()) {
    return absl::InvalidArgumentError("a ring can add numbers only in host memory");
  }
  if (ring.reduce() && ring.chunk_bytes() > settings.message_size()) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "a ring that adds numbers sends its %d-byte chunk as one message; raise message_size",
        ring.chunk_bytes()));
  }
  const int most_requests = device.limits().max_qp_wr;
  return CheckRanges({{"the ring's size", ring.size(), 2, std::min(most_requests, kMaxRingCount)},
                      {"the ring's rank", ring.rank(), 0, int64_t{ring.size()} - 1},
                      {"a ring's queue_pairs", settings.queue_pairs(), 1, kMaxRingCount},
                      {"a ring's queue_depth", settings.queue_depth(), 1, most_requests - 1}},
                     device);
}

}  // namespace

bool IsMtu(uint32_t bytes) {
  return bytes >= 256 && bytes <= kLargestMtu && std::has_single_bit(bytes);
}

v1::ProbeSettings SettingsOf(v1::ProbeSettings settings, const v1::Prepare::End& end) {
  if (end.queue_pairs() != 0) settings.set_queue_pairs(end.queue_pairs());
  if (end.queue_depth() != 0) settings.set_queue_depth(end.queue_depth());
  if (end.has_ring() && end.ring().chunk_bytes() != 0) {
    settings.set_message_size(std::min(settings.message_size(), end.ring().chunk_bytes()));
  }
  if (end.unreliable()) {
    settings.set_message_size(kLargestMtu);
    settings.set_queue_pairs(1);
    settings.set_gpu_memory(false);
  }
  if (settings.gpu_memory()) settings.set_inline_bytes(0);  // The CPU copies inline data.
  return settings;
}

absl::Status CheckSettings(const v1::ProbeSettings& settings, const v1::Prepare::End& end,
                           const Device& device, const ibv_port_attr& port) {
  if (!IsMtu(settings.mtu())) {
    return absl::InvalidArgumentError(
        absl::StrCat("mtu is ", settings.mtu(), "; it must be 256, 512, 1024, 2048 or 4096"));
  }
  if (end.has_ring() && end.unreliable()) {
    return absl::InvalidArgumentError("a connection cannot carry both a ring and heartbeats");
  }
  absl::Status status =
      CheckRanges({{"message_size", settings.message_size(), 1, port.max_msg_sz},
                   {"queue_pairs", settings.queue_pairs(), 1, device.limits().max_qp},
                   {"queue_depth", settings.queue_depth(), 1, device.limits().max_qp_wr},
                   {"ack_timeout", settings.ack_timeout(), 0, 31},
                   {"latency_samples", settings.latency_samples(), 0, kMaxLatencySamples}},
                  device);
  if (status.ok() && end.has_ring()) return CheckRing(settings, end.ring(), device);
  return status;
}

// Targets send only echoes, and inline data enlarges every slot of a send queue. Asking for no
// more than is used keeps a port within a locked-memory limit of a few MiB.
QueuePairShape ShapeOf(const v1::ProbeSettings& settings, const v1::Prepare::End& end,
                       uint32_t index) {
  if (end.unreliable()) {
    return {.sends = end.initiator() ? kHeartbeatSends : 1,
            .receives = end.initiator() ? 1 : kHeartbeatReceives,
            .pieces = 2};
  }
  const uint32_t wanted = settings.has_inline_bytes() ? settings.inline_bytes() : kDefaultInline;
  const uint32_t for_payload = end.initiator() && settings.message_size() <= wanted ? wanted : 0;
  if (end.has_ring()) {
    // No rank can get further ahead of the next than once round the ring, so a receive for each
    // rank never runs out. A full send queue still has room to mark the end of a step.
    if (end.initiator()) return {settings.queue_depth() + 1, 1, for_payload};
    return {1, end.ring().size(), 0};
  }
  const uint32_t sends = end.initiator() ? settings.queue_depth() : 1;
  if (index == 0) return {std::max(sends, kLatencySends), kLatencyReceives, wanted};
  return {sends, 1, for_payload};
}

BufferLayout LayoutOf(const v1::ProbeSettings& settings, const v1::Prepare::End& end) {
  if (end.unreliable()) {
    return {settings.message_size(), 1, end.initiator() ? kHeartbeatSends : kHeartbeatReceives,
            kHeartbeatSlot};
  }
  // For the same reason, a step's numbers are used up before their slot is needed again.
  if (end.ring().reduce()) return {0, 0, end.ring().size(), end.ring().chunk_bytes()};
  return {settings.message_size(), end.landings() != 0 ? end.landings() : settings.queue_pairs()};
}

BufferLayout TwoWayLayoutOf(const v1::ProbeSettings& settings) {
  return {settings.message_size(), 1, kTwoWayShape.receives + kTwoWayShape.sends, kHeartbeatSlot};
}

}  // namespace railcheck::agent
