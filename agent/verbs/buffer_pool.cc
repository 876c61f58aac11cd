#include "agent/verbs/buffer_pool.h"

#include <unistd.h>

#include <cstring>
#include <map>
#include <optional>
#include <utility>

#include "agent/verbs/problem.h"
#include "agent/verbs/registered_memory.h"
#include "common/status_macros.h"

namespace railcheck::agent {

class BufferChunk {
 public:
  BufferChunk(std::unique_ptr<RegisteredMemory> memory, MemoryKind kind)
      : memory_(std::move(memory)), kind_(kind) {}

  // Takes the first gap that fits, and returns its offset.
  std::optional<size_t> Reserve(size_t bytes) {
    size_t start = 0;
    for (const auto& [offset, length] : taken_) {
      if (offset - start >= bytes) break;
      start = offset + length;
    }
    if (start + bytes > memory_->bytes()) return std::nullopt;
    taken_[start] = bytes;
    return start;
  }
  void Return(size_t offset) { taken_.erase(offset); }

  bool unused() const { return taken_.empty(); }
  MemoryKind kind() const { return kind_; }
  const RegisteredMemory& memory() const { return *memory_; }

 private:
  const std::unique_ptr<RegisteredMemory> memory_;
  const MemoryKind kind_;
  std::map<size_t, size_t> taken_;  // Offset to length.
};

Buffer::Buffer(BufferChunk& chunk, size_t offset)
    : chunk_(chunk),
      offset_(offset),
      data_(chunk.kind().gpu ? nullptr : chunk.memory().data() + offset),
      address_(chunk.memory().address() + offset),
      lkey_(chunk.memory().region().lkey),
      rkey_(chunk.memory().region().rkey) {}

Buffer::~Buffer() { chunk_.Return(offset_); }

absl::Status Buffer::Fill(const BufferLayout& layout, uint64_t seed) {
  const auto fill = [&](uint8_t* bytes) {
    std::memset(bytes, 0, layout.total_bytes());
    FillPayload(seed, {bytes + BufferLayout::kSource, layout.source_bytes()});
  };
  if (data_ != nullptr) {
    fill(data_);
    return absl::OkStatus();
  }
  std::vector<uint8_t> copy(layout.total_bytes());
  fill(copy.data());
  return chunk_.memory().gpu()->Write(address_, copy);
}

absl::StatusOr<PayloadCheck> Buffer::Check(size_t offset, size_t bytes, uint64_t seed) const {
  if (data_ != nullptr) return CheckPayload(seed, {data_ + offset, bytes});
  std::vector<uint8_t> copy(bytes);
  RETURN_IF_ERROR(chunk_.memory().gpu()->Read(address_ + offset, absl::MakeSpan(copy)));
  return CheckPayload(seed, copy);
}

BufferPool::BufferPool(Device& device, GpuOpener open_gpu)
    : device_(device),
      open_gpu_(std::move(open_gpu)),
      gpu_(Failure(v1::OUTCOME_NO_GPU_MEMORY, "the port has no GPU")) {}
BufferPool::~BufferPool() = default;

absl::StatusOr<std::unique_ptr<Buffer>> BufferPool::Take(size_t bytes, MemoryKind kind) {
  bytes = RoundUp(bytes, getpagesize());
  for (const auto& chunk : chunks_) {
    if (chunk->kind() != kind) continue;
    if (const auto offset = chunk->Reserve(bytes)) return std::make_unique<Buffer>(*chunk, *offset);
  }
  // Chunks that are free and still did not serve belong to an earlier stage's settings.
  std::erase_if(chunks_, [](const auto& chunk) { return chunk->unused(); });
  ASSIGN_OR_RETURN(std::unique_ptr<BufferChunk> chunk, NewChunk(bytes, kind));
  chunks_.push_back(std::move(chunk));
  return Take(bytes, kind);
}

absl::StatusOr<std::unique_ptr<BufferChunk>> BufferPool::NewChunk(size_t bytes, MemoryKind kind) {
  if (kind.gpu) {
    if (open_gpu_ != nullptr) gpu_ = std::exchange(open_gpu_, nullptr)();
    RETURN_IF_ERROR(gpu_.status());
  }
  const auto on_host = kind.small_pages ? RegisteredMemory::OnSmallPages : RegisteredMemory::OnHost;
  ASSIGN_OR_RETURN(std::unique_ptr<RegisteredMemory> memory,
                   kind.gpu ? RegisteredMemory::OnGpu(device_, **gpu_, bytes, kind.relaxed_ordering)
                            : on_host(device_, bytes, kind.relaxed_ordering));
  return std::make_unique<BufferChunk>(std::move(memory), kind);
}

}  // namespace railcheck::agent
