#include "agent/probe/ring_sums.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "agent/verbs/problem.h"

namespace railcheck::agent {
namespace {

// The numbers of one chunk in one all-reduce. They are linear in the rank, so that their sum over
// all ranks has a closed form. All arithmetic wraps.
class Numbers {
 public:
  Numbers(uint64_t all_reduce, uint32_t chunk) {
    uint64_t mixed = ((all_reduce + 1) << 16 | chunk) * 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15;
    base_ = mixed >> 32;
    slope_ = mixed >> 8 | 1;
  }

  uint32_t Of(uint32_t rank, uint32_t word) const { return Base(word) + rank * Slope(word); }
  uint32_t Sum(uint32_t ranks, uint32_t word) const {
    return ranks * Base(word) + ranks * (ranks - 1) / 2 * Slope(word);
  }

 private:
  uint32_t Base(uint32_t word) const { return base_ + word * 0x9e3779b1; }
  uint32_t Slope(uint32_t word) const { return slope_ + word * 0x85ebca6a; }

  uint32_t base_ = 0;
  uint32_t slope_ = 0;
};

}  // namespace

void RingSums::Prepare(uint64_t step, const uint32_t* arrived, uint32_t* outgoing) {
  const uint32_t steps = 2 * (size_ - 1);
  const uint64_t all_reduce = step / steps;
  const uint32_t phase = step % steps;
  // A rank passes on the chunk that it has just received, which is one lower in each step.
  const uint32_t chunk = (rank_ + 2 * size_ - phase) % size_;
  const Numbers numbers(all_reduce, chunk);
  if (phase == 0) {
    if (step > 0) {  // The last sums of the all-reduce before go no further.
      Check(all_reduce - 1, (rank_ + 2) % size_, arrived);
      checked_ += std::exchange(all_right_, true);
    }
    for (uint32_t i = 0; i < words_; ++i) outgoing[i] = numbers.Of(rank_, i);
  } else if (phase < size_) {
    for (uint32_t i = 0; i < words_; ++i) outgoing[i] = arrived[i] + numbers.Of(rank_, i);
  } else {
    std::copy_n(arrived, words_, outgoing);
  }
  if (phase >= size_ - 1) Check(all_reduce, chunk, outgoing);
}

void RingSums::Check(uint64_t all_reduce, uint32_t chunk, const uint32_t* sums) {
  const Numbers numbers(all_reduce, chunk);
  uint32_t difference = 0;
  for (uint32_t i = 0; i < words_; ++i) difference |= sums[i] ^ numbers.Sum(size_, i);
  if (difference == 0) return;
  all_right_ = false;
  if (wrong_chunks_++ == 0) first_wrong_ = {all_reduce, chunk};
}

absl::Status RingSums::Verdict() const {
  if (wrong_chunks_ == 0) return absl::OkStatus();
  return Failure(
      v1::OUTCOME_CORRUPT,
      absl::StrFormat("rank %d found wrong sums in %d chunks, first in chunk %d of "
                      "all-reduce %d; suspect the NIC, PCIe link or memory of any rank",
                      rank_, wrong_chunks_, first_wrong_.chunk, first_wrong_.all_reduce + 1));
}

}  // namespace railcheck::agent
