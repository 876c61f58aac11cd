#ifndef RAILCHECK_AGENT_VERBS_BUFFER_POOL_H_
#define RAILCHECK_AGENT_VERBS_BUFFER_POOL_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/verbs/device.h"
#include "agent/verbs/gpu.h"
#include "agent/verbs/payload.h"

namespace railcheck::agent {

class BufferChunk;

// A page-aligned stretch of registered memory, which returns to its pool when it is destroyed.
class Buffer {
 public:
  Buffer(BufferChunk& chunk, size_t offset);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  // Zeroes the buffer, and puts the payload for `seed` in its source.
  absl::Status Fill(const BufferLayout& layout, uint64_t seed);
  // Compares part of the buffer with the payload for `seed`.
  absl::StatusOr<PayloadCheck> Check(size_t offset, size_t bytes, uint64_t seed) const;

  uint8_t* data() const { return data_; }  // Null on a GPU.
  uint64_t address() const { return address_; }
  uint32_t lkey() const { return lkey_; }
  uint32_t rkey() const { return rkey_; }

 private:
  BufferChunk& chunk_;
  const size_t offset_;
  uint8_t* const data_;
  const uint64_t address_;
  const uint32_t lkey_;
  const uint32_t rkey_;
};

struct MemoryKind {
  bool gpu = false;
  bool relaxed_ordering = false;
  bool small_pages = false;  // For what is held beside jobs, which have counted their huge pages.
  bool operator==(const MemoryKind&) const = default;
};

using GpuOpener = std::function<absl::StatusOr<std::unique_ptr<Gpu>>()>;

// One port's memory. It grows by chunks, each registered once and reused by later rounds. One
// thread takes and destroys the buffers, and the pool outlives them.
class BufferPool {
 public:
  // `open_gpu` is called once, when GPU memory is first wanted.
  explicit BufferPool(Device& device, GpuOpener open_gpu = nullptr);
  ~BufferPool();

  absl::StatusOr<std::unique_ptr<Buffer>> Take(size_t bytes, MemoryKind kind);

 private:
  absl::StatusOr<std::unique_ptr<BufferChunk>> NewChunk(size_t bytes, MemoryKind kind);

  Device& device_;
  GpuOpener open_gpu_;
  absl::StatusOr<std::unique_ptr<Gpu>> gpu_;
  std::vector<std::unique_ptr<BufferChunk>> chunks_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_VERBS_BUFFER_POOL_H_
