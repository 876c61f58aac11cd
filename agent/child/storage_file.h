#ifndef RAILCHECK_AGENT_CHILD_STORAGE_FILE_H_
#define RAILCHECK_AGENT_CHILD_STORAGE_FILE_H_

#include <array>
#include <chrono>
#include <cstdint>
#include <latch>
#include <string>

#include "absl/status/statusor.h"
#include "agent/verbs/descriptor.h"

namespace railcheck::agent {

struct StoragePass {
  bool writes = false;
  bool random = false;
  uint32_t block_bytes = 0;
  int depth = 0;  // Blocks in flight.
};

struct StorageTransfer {
  uint64_t bytes = 0;
  std::chrono::steady_clock::time_point start;
  std::chrono::steady_clock::time_point end;
};

inline constexpr uint32_t kLargestStorageBlock = 1 << 20;

// A file that has no name, so that it goes away with the process however that ends. All its I/O is
// direct and asynchronous, and every byte that is read is checked.
class StorageFile {
 public:
  // `bytes` is a multiple of the largest block.
  static absl::StatusOr<StorageFile> Create(const std::string& folder, uint64_t bytes);

  // Goes round the file for `duration`. Reads keep to what was written. It starts once the other
  // files of `ready` have their buffers, so that setting up counts against no drive.
  absl::StatusOr<StorageTransfer> Run(const StoragePass& pass, std::chrono::microseconds duration,
                                      std::latch& ready);

 private:
  static constexpr uint32_t kPageBytes = 4096;
  static constexpr uint32_t kPageWords = kPageBytes / sizeof(uint64_t);

  StorageFile(Descriptor file, uint64_t bytes);

  void Fill(uint64_t* block, uint32_t bytes) const;
  void Stamp(uint64_t* block, uint32_t bytes, uint64_t offset, bool writes) const;
  absl::Status Check(const uint64_t* block, uint32_t bytes, uint64_t offset) const;

  Descriptor file_;
  uint64_t bytes_;
  uint64_t written_ = 0;
  uint64_t seed_;
  // A page is the pattern under the key of its place in a block: nothing compresses that, and what
  // it is checked against stays in the CPU's nearest cache.
  std::array<uint64_t, kPageWords> pattern_{};
  std::array<uint64_t, kLargestStorageBlock / kPageBytes> keys_{};
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CHILD_STORAGE_FILE_H_
