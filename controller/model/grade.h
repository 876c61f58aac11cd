#ifndef RAILCHECK_CONTROLLER_MODEL_GRADE_H_
#define RAILCHECK_CONTROLLER_MODEL_GRADE_H_

#include <cstdint>

namespace railcheck {

// What is wrong, mildest first: of two symptoms of one part, the later explains the earlier. The
// numbers are stored.
enum class Symptom : uint8_t {
  kNone,
  kSlow,
  kDelay,
  kLoss,
  kBlackHole,  // Small messages pass, and full-size packets do not.
  kCorrupt,
  kError,
  kUnreachable,
  kNeighbour,
  // These are read from a port's own state, not from a probe.
  kWrongSpeed,
  kLowMtu,
  kLinkDown,
};

// One measurement held against its limit.
struct Grade {
  Symptom symptom = Symptom::kNone;
  bool reordered = false;  // Its packets may have been sprayed, so that gaps say nothing of loss.
  double figure = 0;       // Payload bits a second, or the median in nanoseconds.
  double limit = 0;        // In the same unit.
  double expected = 0;     // The payload ceiling; bandwidth only.
  double packets = 0;      // Those whose loss would have shown as a gap.
  uint32_t gaps = 0;
  uint32_t losses = 0;  // Gaps and timeouts.

  friend bool operator==(const Grade&, const Grade&) = default;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MODEL_GRADE_H_
