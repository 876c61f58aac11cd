#ifndef RAILCHECK_AGENT_VERBS_GPU_H_
#define RAILCHECK_AGENT_VERBS_GPU_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "agent/verbs/descriptor.h"

namespace railcheck::agent {

// The one gateway to CUDA: one GPU's memory, at addresses that the CPU must not touch. Its errors
// are OUTCOME_NO_GPU_MEMORY. Thread-safe.
class Gpu {
 public:
  virtual ~Gpu() = default;

  virtual absl::StatusOr<uint64_t> Allocate(size_t bytes) = 0;
  virtual void Free(uint64_t address) = 0;
  // The range must be whole pages of the host.
  virtual absl::StatusOr<Descriptor> ExportDmaBuf(uint64_t address, size_t bytes) = 0;
  // Each returns when the bytes are in place.
  virtual absl::Status Write(uint64_t address, absl::Span<const uint8_t> bytes) = 0;
  virtual absl::Status Read(uint64_t address, absl::Span<uint8_t> bytes) = 0;
};

// Loads the driver's `library`, and opens the GPU at `pci_address`, or without one the only GPU.
// It can take seconds.
absl::StatusOr<std::unique_ptr<Gpu>> OpenCudaGpu(const std::string& library,
                                                 const std::optional<std::string>& pci_address);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_VERBS_GPU_H_
