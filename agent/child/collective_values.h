#ifndef RAILCHECK_AGENT_CHILD_COLLECTIVE_VALUES_H_
#define RAILCHECK_AGENT_CHILD_COLLECTIVE_VALUES_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "agent/verbs/gpu.h"
#include "railcheck/v1/host_test.pb.h"

namespace railcheck::agent {

// What a rank puts into a collective, and what must come out. It takes no GPU kernel: element i of
// rank r is h(i) x (r % 7 + 1). They are floats, as in nccl-tests, since NVSwitch sums integers
// more slowly; and whole numbers so small that their sums are exact in any order.
class CollectiveValues {
 public:
  // `gpu` outlives this.
  static absl::StatusOr<CollectiveValues> Make(Gpu& gpu, uint32_t rank, uint32_t ranks);

  absl::Status Fill(uint64_t address, size_t elements);

  // `count` is as the collective's call takes it: all elements for all-reduce, and otherwise one
  // rank's share. No right element is zero.
  absl::Status Check(v1::Collective collective, uint64_t address, size_t count);

 private:
  CollectiveValues(Gpu& gpu, uint32_t rank, uint32_t ranks, PinnedMemory staging);

  float ValueAt(size_t index, uint32_t factor) const;

  // Whether `count` elements of the output, from `first`, are h(source), h(source + 1)... x
  // `factor`.
  absl::Status CheckRange(uint64_t address, size_t first, size_t count, size_t source,
                          uint32_t factor);

  Gpu& gpu_;
  uint32_t rank_;
  uint32_t ranks_;
  uint32_t sum_of_factors_ = 0;
  uint64_t largest_ = 1;  // Of h.
  PinnedMemory staging_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CHILD_COLLECTIVE_VALUES_H_
