#ifndef RAILCHECK_AGENT_VERBS_BUFFER_POOL_H_
#define RAILCHECK_AGENT_VERBS_BUFFER_POOL_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/verbs/device.h"

namespace railcheck::agent {

class BufferChunk;

// A page-aligned stretch of registered memory, which returns to its pool when it is destroyed.
class Buffer {
 public:
  Buffer(BufferChunk& chunk, size_t offset);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  uint8_t* data() const { return data_; }
  uint32_t lkey() const { return lkey_; }
  uint32_t rkey() const { return rkey_; }

 private:
  BufferChunk& chunk_;
  const size_t offset_;
  uint8_t* const data_;
  const uint32_t lkey_;
  const uint32_t rkey_;
};

// One port's memory. It grows by chunks, each registered once and reused by later rounds. One
// thread takes and destroys the buffers, and the pool outlives them.
class BufferPool {
 public:
  explicit BufferPool(Device& device);
  ~BufferPool();

  absl::StatusOr<std::unique_ptr<Buffer>> Take(size_t bytes, bool relaxed_ordering);

 private:
  absl::StatusOr<std::unique_ptr<BufferChunk>> NewChunk(size_t bytes, bool relaxed_ordering);

  Device& device_;
  std::vector<std::unique_ptr<BufferChunk>> chunks_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_VERBS_BUFFER_POOL_H_
