#ifndef RAILCHECK_AGENT_PROBE_RING_SUMS_H_
#define RAILCHECK_AGENT_PROBE_RING_SUMS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// One rank's arithmetic in a series of all-reduces. Every rank's numbers follow from a formula, so
// no rank stores its vector, and each knows what the sums must be.
class RingSums {
 public:
  explicit RingSums(const v1::Ring& ring)
      : rank_(ring.rank()), size_(ring.size()), words_(ring.chunk_bytes() / sizeof(uint32_t)) {}

  // Fills `outgoing` with the chunk of `step`. `arrived` is the chunk that came in the step before,
  // and is not read for step 0. Steps are taken in order.
  void Prepare(uint64_t step, const uint32_t* arrived, uint32_t* outgoing);

  // Whole all-reduces whose sums were all right.
  uint32_t checked() const { return checked_; }
  // The first wrong sum, if there was one.
  absl::Status Verdict() const;

 private:
  struct WrongSum {
    uint64_t all_reduce = 0;
    uint32_t chunk = 0;
  };

  void Check(uint64_t all_reduce, uint32_t chunk, const uint32_t* sums);

  const uint32_t rank_;
  const uint32_t size_;
  const uint32_t words_;
  uint32_t checked_ = 0;
  bool all_right_ = true;  // In the current all-reduce.
  uint64_t wrong_chunks_ = 0;
  WrongSum first_wrong_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_PROBE_RING_SUMS_H_
