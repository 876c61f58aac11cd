#include "agent/child/collective_values.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

constexpr size_t kStagedElements = 1 << 20;

// Odd, so that a product is zero only if its other factor is. The shift keeps a large even factor
// from making it repeat.
constexpr uint32_t ValueAt(size_t index) {
  return static_cast<uint32_t>(index * 0x9E3779B97F4A7C15ULL >> 32) | 1;
}

}  // namespace

absl::StatusOr<CollectiveValues> CollectiveValues::Make(Gpu& gpu, uint32_t rank, uint32_t ranks) {
  ASSIGN_OR_RETURN(PinnedMemory staging, gpu.AllocatePinned(sizeof(uint32_t) * kStagedElements));
  return CollectiveValues(gpu, rank, ranks, std::move(staging));
}

absl::Status CollectiveValues::Fill(uint64_t address, size_t elements) {
  auto* const staged = reinterpret_cast<uint32_t*>(staging_.get());
  const uint32_t factor = rank_ + 1;
  for (size_t done = 0; done < elements; done += kStagedElements) {
    const size_t count = std::min(kStagedElements, elements - done);
    for (size_t i = 0; i < count; ++i) staged[i] = ValueAt(done + i) * factor;
    RETURN_IF_ERROR(
        gpu_.Write(address + sizeof(uint32_t) * done, {staging_.get(), sizeof(uint32_t) * count}));
  }
  return absl::OkStatus();
}

absl::Status CollectiveValues::Check(v1::Collective collective, uint64_t address, size_t count) {
  const auto sum = static_cast<uint32_t>(uint64_t{ranks_} * (ranks_ + 1) / 2);
  if (collective == v1::COLLECTIVE_ALL_REDUCE) return CheckRange(address, 0, count, 0, sum);
  if (collective == v1::COLLECTIVE_REDUCE_SCATTER)
    return CheckRange(address, 0, count, rank_ * count, sum);
  const size_t source = collective == v1::COLLECTIVE_ALL_GATHER ? 0 : rank_ * count;
  for (uint32_t sender = 0; sender < ranks_; ++sender)
    RETURN_IF_ERROR(CheckRange(address, sender * count, count, source, sender + 1));
  return absl::OkStatus();
}

absl::Status CollectiveValues::CheckRange(uint64_t address, size_t first, size_t count,
                                          size_t source, uint32_t factor) {
  const auto* const staged = reinterpret_cast<const uint32_t*>(staging_.get());
  for (size_t done = 0; done < count; done += kStagedElements) {
    const size_t some = std::min(kStagedElements, count - done);
    RETURN_IF_ERROR(gpu_.Read(address + sizeof(uint32_t) * (first + done),
                              {staging_.get(), sizeof(uint32_t) * some}));
    for (size_t i = 0; i < some; ++i) {
      const uint32_t right = ValueAt(source + done + i) * factor;
      if (staged[i] != right)
        return absl::DataLossError(
            absl::StrFormat("rank %d has 0x%08x in element %d, and not 0x%08x", rank_, staged[i],
                            first + done + i, right));
    }
  }
  return absl::OkStatus();
}

}  // namespace railcheck::agent
