#include "agent/verbs/buffer_pool.h"

#include <linux/mman.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/str_format.h"
#include "agent/verbs/plain_words.h"
#include "agent/verbs/problem.h"

namespace railcheck::agent {
namespace {

constexpr size_t kHugePage = 2 << 20;
// Below this locked-memory limit, rounding up to huge pages would starve the other ports.
constexpr uint64_t kRoomyLimit = 256 << 20;

struct Unmapper {
  size_t bytes = 0;
  void operator()(uint8_t* memory) const noexcept { munmap(memory, bytes); }
};
using Mapping = std::unique_ptr<uint8_t, Unmapper>;

size_t RoundUp(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

}  // namespace

class BufferChunk {
 public:
  static absl::StatusOr<std::unique_ptr<BufferChunk>> Create(Device& device, size_t bytes,
                                                             bool relaxed_ordering, int map_flags) {
    const std::string action = absl::StrFormat("register %d KiB on %s", bytes >> 10, device.name());
    void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | map_flags, /*fd=*/-1, /*offset=*/0);
    if (memory == MAP_FAILED) {
      return absl::ResourceExhaustedError(absl::StrFormat(
          "cannot %s: the host is out of memory; lower message_size or queue_pairs", action));
    }
    auto chunk = std::make_unique<BufferChunk>();
    chunk->memory_ = Mapping(static_cast<uint8_t*>(memory), Unmapper{bytes});
    chunk->relaxed_ordering_ = relaxed_ordering;
    unsigned access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
    if (relaxed_ordering) access |= IBV_ACCESS_RELAXED_ORDERING;
    // Registration faults the pages in, so a huge page that cannot be had is an error, not SIGBUS.
    Verbs& verbs = device.verbs();
    chunk->region_ = Own(verbs, verbs.Register(device.domain(), memory, bytes, access));
    if (chunk->region_ == nullptr) return AllocationFailure(verbs, action, errno);
    return chunk;
  }

  // Takes the first gap that fits, and returns its offset.
  std::optional<size_t> Reserve(size_t bytes) {
    size_t start = 0;
    for (const auto& [offset, length] : taken_) {
      if (offset - start >= bytes) break;
      start = offset + length;
    }
    if (start + bytes > memory_.get_deleter().bytes) return std::nullopt;
    taken_[start] = bytes;
    return start;
  }
  void Return(size_t offset) { taken_.erase(offset); }

  bool unused() const { return taken_.empty(); }
  bool relaxed_ordering() const { return relaxed_ordering_; }
  uint8_t* memory() const { return memory_.get(); }
  const ibv_mr& region() const { return *region_; }

 private:
  Mapping memory_{nullptr, Unmapper{}};
  Owned<ibv_mr> region_;
  bool relaxed_ordering_ = false;
  std::map<size_t, size_t> taken_;  // Offset to length.
};

Buffer::Buffer(BufferChunk& chunk, size_t offset)
    : chunk_(chunk),
      offset_(offset),
      data_(chunk.memory() + offset),
      lkey_(chunk.region().lkey),
      rkey_(chunk.region().rkey) {}

Buffer::~Buffer() { chunk_.Return(offset_); }

BufferPool::BufferPool(Device& device) : device_(device) {}
BufferPool::~BufferPool() = default;

absl::StatusOr<std::unique_ptr<Buffer>> BufferPool::Take(size_t bytes, bool relaxed_ordering) {
  bytes = RoundUp(bytes, getpagesize());
  for (const auto& chunk : chunks_) {
    if (chunk->relaxed_ordering() != relaxed_ordering) continue;
    if (const auto offset = chunk->Reserve(bytes)) return std::make_unique<Buffer>(*chunk, *offset);
  }
  // Chunks that are free and still did not serve belong to an earlier stage's settings.
  std::erase_if(chunks_, [](const auto& chunk) { return chunk->unused(); });
  auto chunk = NewChunk(bytes, relaxed_ordering);
  if (!chunk.ok()) return chunk.status();
  chunks_.push_back(*std::move(chunk));
  return Take(bytes, relaxed_ordering);
}

absl::StatusOr<std::unique_ptr<BufferChunk>> BufferPool::NewChunk(size_t bytes,
                                                                  bool relaxed_ordering) {
  if (device_.verbs().MemlockLimit().value_or(kRoomyLimit) >= kRoomyLimit) {
    bytes = RoundUp(bytes, kHugePage);
    auto huge = BufferChunk::Create(device_, bytes, relaxed_ordering, MAP_HUGETLB | MAP_HUGE_2MB);
    if (huge.ok()) return huge;
  }
  return BufferChunk::Create(device_, bytes, relaxed_ordering, /*map_flags=*/0);
}

}  // namespace railcheck::agent
