#ifndef RAILCHECK_AGENT_VERBS_REGISTERED_MEMORY_H_
#define RAILCHECK_AGENT_VERBS_REGISTERED_MEMORY_H_

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "agent/verbs/device.h"
#include "agent/verbs/gpu.h"

namespace railcheck::agent {

// One allocation of host or GPU memory, which a NIC may read and write.
class RegisteredMemory {
 public:
  using Result = absl::StatusOr<std::unique_ptr<RegisteredMemory>>;

  // `device` and `gpu` outlive the result. The first takes no huge page, and the others may round
  // `bytes` up.
  static Result OnSmallPages(Device& device, size_t bytes, bool relaxed_ordering);
  static Result OnHost(Device& device, size_t bytes, bool relaxed_ordering);
  static Result OnGpu(Device& device, Gpu& gpu, size_t bytes, bool relaxed_ordering);

  RegisteredMemory(const RegisteredMemory&) = delete;
  RegisteredMemory& operator=(const RegisteredMemory&) = delete;
  ~RegisteredMemory();

  uint64_t address() const { return address_; }
  size_t bytes() const { return bytes_; }
  const ibv_mr& region() const { return *region_; }
  // One of these two is null.
  uint8_t* data() const { return data_; }
  Gpu* gpu() const { return gpu_; }

 private:
  RegisteredMemory() = default;

  static Result Map(Device& device, size_t bytes, unsigned access, int flags);
  absl::Status RegisterDmaBuf(Device& device, unsigned access, bool data_direct);

  uint8_t* data_ = nullptr;
  Gpu* gpu_ = nullptr;
  uint64_t address_ = 0;
  size_t bytes_ = 0;
  Owned<ibv_mr> region_;
};

inline size_t RoundUp(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_VERBS_REGISTERED_MEMORY_H_
