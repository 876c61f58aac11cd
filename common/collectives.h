#ifndef RAILCHECK_COMMON_COLLECTIVES_H_
#define RAILCHECK_COMMON_COLLECTIVES_H_

#include <cstdint>

#include "railcheck/v1/host_test.pb.h"

namespace railcheck {

inline const char* CollectiveName(v1::Collective collective) {
  switch (collective) {
    case v1::COLLECTIVE_ALL_GATHER:
      return "all-gather";
    case v1::COLLECTIVE_REDUCE_SCATTER:
      return "reduce-scatter";
    case v1::COLLECTIVE_ALL_TO_ALL:
      return "all-to-all";
    default:
      return "all-reduce";
  }
}

// These two are as nccl-tests has them. A rank's share is a multiple of 16 bytes.
constexpr uint64_t CollectiveBytes(v1::Collective collective, uint64_t size, uint32_t ranks) {
  const uint64_t unit = uint64_t{16} * (collective == v1::COLLECTIVE_ALL_REDUCE ? 1 : ranks);
  return size / unit * unit;
}

// Bus bandwidth over algorithm bandwidth.
constexpr double BusFactor(v1::Collective collective, uint32_t ranks) {
  return (collective == v1::COLLECTIVE_ALL_REDUCE ? 2.0 : 1.0) * (ranks - 1) / ranks;
}

// A rank has two buffers of this size, and NCCL needs room too. Some GPUs do not give their memory.
constexpr uint64_t LargestGpuBuffer(uint64_t gpu_memory_bytes) {
  return gpu_memory_bytes == 0 ? uint64_t{1} << 30 : gpu_memory_bytes / 4;
}

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_COLLECTIVES_H_
