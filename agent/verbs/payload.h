#ifndef RAILCHECK_AGENT_VERBS_PAYLOAD_H_
#define RAILCHECK_AGENT_VERBS_PAYLOAD_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/types/span.h"

namespace railcheck::agent {

// Where things lie in a connection's buffer. Both ends use the same layout. Each area has its own
// cache lines, so that the NIC and a polling CPU do not fight over one.
class BufferLayout {
 public:
  static constexpr size_t kLatencyBytes = 2;  // perftest's default.
  static constexpr size_t kLine = 128;
  static constexpr size_t kInbox = 0;                 // The peer's ping or echo lands here.
  static constexpr size_t kOutbox = kLine;            // Ours leaves from here.
  static constexpr size_t kLatencyReads = 2 * kLine;  // One line, which reads fill in turn.
  static constexpr size_t kSource = 4096;

  // Slots are for probes whose messages each need a place of their own.
  BufferLayout(size_t message_size, size_t queue_pairs, size_t slots = 0, size_t slot_bytes = 0)
      : stride_(WholeLines(message_size)),
        queue_pairs_(queue_pairs),
        slots_(slots),
        slot_stride_(WholeLines(slot_bytes)) {}

  size_t source_bytes() const { return stride_; }
  // Queue pairs beyond the number that it was made for share the places of the others.
  size_t landing(size_t queue_pair) const {
    return kSource + (1 + queue_pair % std::max<size_t>(queue_pairs_, 1)) * stride_;
  }
  size_t slot(size_t index) const {
    return kSource + (1 + queue_pairs_) * stride_ + index * slot_stride_;
  }
  size_t total_bytes() const { return slot(slots_); }

 private:
  static size_t WholeLines(size_t bytes) { return (bytes + kLine - 1) / kLine * kLine; }

  size_t stride_;
  size_t queue_pairs_;
  size_t slots_;
  size_t slot_stride_;
};

// Writes the pattern for `seed`. No byte of it is zero, so a zero has never been written.
void FillPayload(uint64_t seed, absl::Span<uint8_t> bytes);

// The seed of the same pattern from `offset` on, which is a multiple of 8.
inline uint64_t SeedFrom(uint64_t seed, size_t offset) { return seed + offset; }

struct PayloadCheck {
  std::optional<size_t> first_wrong;  // Neither the pattern nor zero.
  std::optional<size_t> first_missing;
};

// The NIC may still be writing the same pattern into `bytes`.
PayloadCheck CheckPayload(uint64_t seed, absl::Span<const uint8_t> bytes);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_VERBS_PAYLOAD_H_
