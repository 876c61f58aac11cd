#ifndef RAILCHECK_AGENT_VERBS_GPU_H_
#define RAILCHECK_AGENT_VERBS_GPU_H_

#include <cstdint>
#include <functional>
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

using PinnedMemory = std::unique_ptr<uint8_t, std::function<void(uint8_t*)>>;

// The one gateway to CUDA and ROCm: one GPU's memory, at addresses that the CPU must not touch. Its
// errors are OUTCOME_NO_GPU_MEMORY, and NotFound if the agent was not given the GPU or its library.
// Thread-safe.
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
  virtual absl::Status Clear(uint64_t address, size_t bytes) = 0;
  virtual absl::Status Copy(uint64_t to, uint64_t from, size_t bytes) = 0;

  // Host memory that every GPU reaches at the full rate of its link.
  virtual absl::StatusOr<PinnedMemory> AllocatePinned(size_t bytes) = 0;
  // Lets copies go straight to another GPU of the same maker. Call it once for each.
  virtual absl::Status ReachPeer(const Gpu& peer) = 0;

  // Makes it the calling thread's GPU, for other libraries too.
  virtual absl::Status Enter() const = 0;
  // Whether all that was put on the default stream is done. It never waits.
  virtual absl::StatusOr<bool> IsIdle() = 0;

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

// With the host's own library.
inline absl::StatusOr<std::unique_ptr<Gpu>> OpenGpu(bool rocm,
                                                    const std::optional<std::string>& pci_address) {
  if (!rocm) return OpenCudaGpu("libcuda.so.1", pci_address);
  // ROCm's packages often leave their folder off the loader's path.
  return OpenRocmGpu({"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so",
                      "/opt/rocm/lib/libamdhip64.so"},
                     pci_address);
}

inline absl::Status NoGpuMemory(absl::string_view detail) {
  return Failure(v1::OUTCOME_NO_GPU_MEMORY, detail);
}

inline absl::Status GpuNotGiven(absl::string_view detail) {
  return Failure(v1::OUTCOME_NO_GPU_MEMORY, detail, absl::StatusCode::kNotFound);
}

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_VERBS_GPU_H_
