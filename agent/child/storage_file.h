#ifndef RAILCHECK_AGENT_CHILD_STORAGE_FILE_H_
#define RAILCHECK_AGENT_CHILD_STORAGE_FILE_H_

#include <chrono>
#include <cstdint>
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

inline constexpr uint32_t kLargestStorageBlock = 1 << 20;

// A file that has no name, so that it goes away with the process however that ends. All its I/O is
// direct and asynchronous, and every byte that is read is checked.
class StorageFile {
 public:
  // `bytes` is a multiple of the largest block.
  static absl::StatusOr<StorageFile> Create(const std::string& folder, uint64_t bytes);

  // Goes round the file until `end`, and gives the bytes that it moved. Reads keep to what was
  // written.
  absl::StatusOr<uint64_t> Run(const StoragePass& pass, std::chrono::steady_clock::time_point end);

 private:
  StorageFile(Descriptor file, uint64_t bytes);

  void Stamp(uint8_t* block, uint32_t bytes, uint64_t offset, bool writes) const;
  absl::Status Check(const uint8_t* block, uint32_t bytes, uint64_t offset) const;

  Descriptor file_;
  uint64_t bytes_;
  uint64_t written_ = 0;
  uint64_t seed_;
  std::string pattern_;  // Of one largest block.
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CHILD_STORAGE_FILE_H_
