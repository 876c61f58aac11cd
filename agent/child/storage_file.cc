#include "agent/child/storage_file.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <functional>
#include <memory>
#include <random>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "agent/verbs/problem.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

absl::Status StorageError(int error, absl::string_view action) {
  const std::string cause = absl::StrCat("cannot ", action, ": ", ErrorText(error));
  switch (error) {
    case EACCES:
    case EPERM:
    case EROFS:
      return absl::PermissionDeniedError(cause +
                                         "; let the agent's user write there, and under systemd "
                                         "add the folder to its ReadWritePaths=");
    case ENOSPC:
    case EDQUOT:
      return absl::ResourceExhaustedError(cause + "; make room, or raise the quota");
    case EINVAL:
      return absl::NotFoundError(cause + "; the file system must take direct I/O");
    default:
      return absl::UnknownError(cause);
  }
}

absl::StatusOr<Descriptor> CreateUnnamed(const std::string& folder) {
  if (Descriptor file(open(folder.c_str(), O_RDWR | O_CLOEXEC | O_TMPFILE | O_EXCL, 0600));
      file.get() >= 0)
    return file;
  // NFS and some others have no such files, and keep one that is open after its name is gone.
  std::string name = folder + "/.railcheck-XXXXXX";
  Descriptor file(mkostemp(name.data(), O_CLOEXEC));
  if (file.get() < 0 || unlink(name.c_str()) != 0) return StorageError(errno, "make a file");
  return file;
}

}  // namespace

absl::StatusOr<StorageFile> StorageFile::Create(const std::string& folder, uint64_t bytes) {
  ASSIGN_OR_RETURN(Descriptor file, CreateUnnamed(folder));
  if (fcntl(file.get(), F_SETFL, O_DIRECT) != 0)
    return StorageError(errno, "bypass the page cache");
  // Writes that lengthen a file run one at a time.
  if (fallocate(file.get(), /*mode=*/0, 0, static_cast<off_t>(bytes)) != 0 &&
      (errno != EOPNOTSUPP || ftruncate(file.get(), static_cast<off_t>(bytes)) != 0))
    return StorageError(errno, "lengthen a file");
  return StorageFile(std::move(file), bytes);
}

StorageFile::StorageFile(Descriptor file, uint64_t bytes)
    : file_(std::move(file)), bytes_(bytes), seed_(uint64_t{std::random_device()()} << 32 | 1) {
  std::mt19937_64 random(seed_);
  std::ranges::generate(pattern_, std::ref(random));
  std::ranges::generate(keys_, std::ref(random));
}

void StorageFile::Fill(uint64_t* block, uint32_t bytes) const {
  for (uint32_t page = 0; page < bytes / kPageBytes; ++page)
    for (const uint64_t word : pattern_) *block++ = word ^ keys_[page];
}

// Each page begins with a number of its own, which shows a misplaced one and defeats deduplication.
// Before a read it is wiped, so that one which brings nothing cannot pass.
void StorageFile::Stamp(uint64_t* block, uint32_t bytes, uint64_t offset, bool writes) const {
  for (const uint64_t end = offset + bytes; offset < end; offset += kPageBytes, block += kPageWords)
    *block = writes ? seed_ + offset : 0;
}

absl::Status StorageFile::Check(const uint64_t* block, uint32_t bytes, uint64_t offset) const {
  for (const uint64_t end = offset + bytes; offset < end;
       offset += kPageBytes, block += kPageWords) {
    const uint64_t key = keys_[offset / kPageBytes % keys_.size()];
    uint64_t wrong = (block[0] ^ (seed_ + offset)) | (block[1] ^ pattern_[1] ^ key);
    // An even count and no branch, so that the compiler uses vectors.
    for (uint32_t word = 2; word < kPageWords; ++word) wrong |= block[word] ^ pattern_[word] ^ key;
    if (wrong != 0)
      return absl::DataLossError(
          absl::StrCat("the 4 KiB at offset ", offset, " are not what was written"));
  }
  return absl::OkStatus();
}

absl::StatusOr<StorageTransfer> StorageFile::Run(const StoragePass& pass,
                                                 std::chrono::microseconds duration,
                                                 std::latch& ready) {
  const std::unique_ptr<uint64_t, decltype(&std::free)> memory(
      static_cast<uint64_t*>(
          std::aligned_alloc(kPageBytes, size_t{pass.block_bytes} * (pass.depth + 1))),
      std::free);
  aio_context_t queue = 0;
  if (memory == nullptr || syscall(SYS_io_setup, pass.depth, &queue) != 0) {
    const int error = errno;
    ready.count_down();
    return absl::ResourceExhaustedError(absl::StrCat(
        "cannot set up asynchronous I/O: ", ErrorText(error), "; check fs.aio-max-nr"));
  }
  const absl::Cleanup wait_for_all = [queue] { syscall(SYS_io_destroy, queue); };

  const char* const action = pass.writes ? "write" : "read";
  const uint64_t blocks = (pass.writes ? bytes_ : written_) / pass.block_bytes;
  std::mt19937_64 random(seed_);
  uint64_t begun = 0;
  const auto submit = [&](iocb* request) {
    request->aio_offset =
        static_cast<int64_t>((pass.random ? random() : begun) % blocks * pass.block_bytes);
    ++begun;
    Stamp(std::bit_cast<uint64_t*>(request->aio_buf), pass.block_bytes, request->aio_offset,
          pass.writes);
    return syscall(SYS_io_submit, queue, 1, &request) == 1 ? absl::OkStatus()
                                                           : StorageError(errno, action);
  };
  std::vector<iocb> requests(pass.depth);
  // With a spare block, the next read is under way while the last is checked.
  auto spare = std::bit_cast<uint64_t>(memory.get());
  Fill(memory.get(), pass.block_bytes);
  for (uint64_t* block = memory.get(); iocb & request : requests) {
    block += size_t{pass.block_bytes} / kPageBytes * kPageWords;
    Fill(block, pass.block_bytes);
    request.aio_lio_opcode = pass.writes ? IOCB_CMD_PWRITE : IOCB_CMD_PREAD;
    request.aio_fildes = file_.get();
    request.aio_buf = std::bit_cast<uint64_t>(block);
    request.aio_nbytes = pass.block_bytes;
  }

  ready.arrive_and_wait();
  const auto start = std::chrono::steady_clock::now();
  for (iocb& request : requests) RETURN_IF_ERROR(submit(&request));
  for (uint64_t done = 0; done < begun;) {
    io_event event{};
    if (syscall(SYS_io_getevents, queue, 1, 1, &event, nullptr) != 1) {
      if (errno == EINTR) continue;
      return StorageError(errno, action);
    }
    ++done;
    auto* const request = std::bit_cast<iocb*>(event.obj);
    if (event.res != pass.block_bytes)
      return StorageError(event.res < 0 ? static_cast<int>(-event.res)
                          : pass.writes ? ENOSPC
                                        : EIO,
                          action);
    const uint64_t offset = request->aio_offset;
    spare = std::exchange(request->aio_buf, spare);
    if (std::chrono::steady_clock::now() < start + duration) RETURN_IF_ERROR(submit(request));
    if (!pass.writes)
      RETURN_IF_ERROR(Check(std::bit_cast<uint64_t*>(spare), pass.block_bytes, offset));
  }
  if (pass.writes) {
    if (fdatasync(file_.get()) != 0) return StorageError(errno, "flush a file");
    written_ = std::min(bytes_, begun * pass.block_bytes);
  }
  return StorageTransfer{begun * pass.block_bytes, start, std::chrono::steady_clock::now()};
}

}  // namespace railcheck::agent
