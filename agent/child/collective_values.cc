#include "agent/child/collective_values.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_format.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

constexpr size_t kStagedElements = 1 << 20;

constexpr uint32_t FactorOf(uint32_t rank) { return rank % 7 + 1; }

}  // namespace

CollectiveValues::CollectiveValues(Gpu& gpu, uint32_t rank, uint32_t ranks, PinnedMemory staging)
    : gpu_(gpu), rank_(rank), ranks_(ranks), staging_(std::move(staging)) {
  for (uint32_t other = 0; other < ranks; ++other) sum_of_factors_ += FactorOf(other);
  largest_ = (uint64_t{1} << std::numeric_limits<float>::digits) / std::max(sum_of_factors_, 1U);
}

float CollectiveValues::ValueAt(size_t index, uint32_t factor) const {
  const auto h =
      static_cast<uint32_t>(1 + ((index * 0x9E3779B97F4A7C15ULL >> 32) * largest_ >> 32));
  return static_cast<float>(h * factor);
}

absl::StatusOr<CollectiveValues> CollectiveValues::Make(Gpu& gpu, uint32_t rank, uint32_t ranks) {
  ASSIGN_OR_RETURN(PinnedMemory staging, gpu.AllocatePinned(sizeof(float) * kStagedElements));
  return CollectiveValues(gpu, rank, ranks, std::move(staging));
}

absl::Status CollectiveValues::Fill(uint64_t address, size_t elements) {
  auto* const staged = reinterpret_cast<float*>(staging_.get());
  const uint32_t factor = FactorOf(rank_);
  for (size_t done = 0; done < elements; done += kStagedElements) {
    const size_t count = std::min(kStagedElements, elements - done);
    for (size_t i = 0; i < count; ++i) staged[i] = ValueAt(done + i, factor);
    RETURN_IF_ERROR(
        gpu_.Write(address + sizeof(float) * done, {staging_.get(), sizeof(float) * count}));
  }
  return absl::OkStatus();
}

absl::Status CollectiveValues::Check(v1::Collective collective, uint64_t address, size_t count) {
  if (collective == v1::COLLECTIVE_ALL_REDUCE)
    return CheckRange(address, 0, count, 0, sum_of_factors_);
  if (collective == v1::COLLECTIVE_REDUCE_SCATTER)
    return CheckRange(address, 0, count, rank_ * count, sum_of_factors_);
  const size_t source = collective == v1::COLLECTIVE_ALL_GATHER ? 0 : rank_ * count;
  for (uint32_t sender = 0; sender < ranks_; ++sender)
    RETURN_IF_ERROR(CheckRange(address, sender * count, count, source, FactorOf(sender)));
  return absl::OkStatus();
}

absl::Status CollectiveValues::CheckRange(uint64_t address, size_t first, size_t count,
                                          size_t source, uint32_t factor) {
  const auto* const staged = reinterpret_cast<const float*>(staging_.get());
  for (size_t done = 0; done < count; done += kStagedElements) {
    const size_t some = std::min(kStagedElements, count - done);
    RETURN_IF_ERROR(gpu_.Read(address + sizeof(float) * (first + done),
                              {staging_.get(), sizeof(float) * some}));
    for (size_t i = 0; i < some; ++i) {
      const float right = ValueAt(source + done + i, factor);
      if (staged[i] != right)
        return absl::DataLossError(absl::StrFormat("rank %d has %.9g in element %d, and not %.9g",
                                                   rank_, staged[i], first + done + i, right));
    }
  }
  return absl::OkStatus();
}

}  // namespace railcheck::agent
