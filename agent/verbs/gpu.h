#ifndef RAILCHECK_AGENT_VERBS_GPU_H_
#define RAILCHECK_AGENT_VERBS_GPU_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "agent/verbs/descriptor.h"
#include "agent/verbs/problem.h"

namespace railcheck::agent {

struct DmaBuf {
  Descriptor file;
  uint64_t offset = 0;  // Of the exported range's first byte.
};

// The one gateway to CUDA and ROCm: one GPU's memory, at addresses that the CPU must not touch. Its
// errors are OUTCOME_NO_GPU_MEMORY. Thread-safe.
class Gpu {
 public:
  virtual ~Gpu() = default;

  virtual absl::StatusOr<uint64_t> Allocate(size_t bytes) = 0;
  virtual void Free(uint64_t address) = 0;
  // The range must be whole pages of the host. A GPU that also has a link of its own to the CPU
  // is reached over that, unless `over_pcie`.
  virtual absl::StatusOr<DmaBuf> ExportDmaBuf(uint64_t address, size_t bytes, bool over_pcie) = 0;
  // Each returns when the bytes are in place.
  virtual absl::Status Write(uint64_t address, absl::Span<const uint8_t> bytes) = 0;
  virtual absl::Status Read(uint64_t address, absl::Span<uint8_t> bytes) = 0;

  // What to do if a NIC takes the memory in no way.
  virtual const char* GpuDirectAdvice() const = 0;
};

// Loads the driver's `library`, and opens the GPU at `pci_address`, or without one the only GPU.
// It can take seconds.
absl::StatusOr<std::unique_ptr<Gpu>> OpenCudaGpu(const std::string& library,
                                                 const std::optional<std::string>& pci_address);
// The same for AMD's, with the first of HIP's `libraries` that can be loaded.
absl::StatusOr<std::unique_ptr<Gpu>> OpenRocmGpu(const std::vector<std::string>& libraries,
                                                 const std::optional<std::string>& pci_address);

inline absl::Status NoGpuMemory(absl::string_view detail) {
  return Failure(v1::OUTCOME_NO_GPU_MEMORY, detail);
}

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_VERBS_GPU_H_
