#include "agent/child/storage_file.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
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

// Each page begins with a number of its own, which shows a misplaced one and defeats deduplication.
constexpr uint32_t kStampedBytes = 4096;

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
    : file_(std::move(file)),
      bytes_(bytes),
      seed_(uint64_t{std::random_device()()} << 32 | 1),
      pattern_(kLargestStorageBlock, 0) {
  std::ranges::generate(pattern_, [random = std::mt19937_64(seed_)]() mutable {
    return static_cast<char>(random());
  });
}

// Before a read it wipes the stamps, so that one which brings nothing cannot pass.
void StorageFile::Stamp(uint8_t* block, uint32_t bytes, uint64_t offset, bool writes) const {
  for (uint32_t page = 0; page < bytes; page += kStampedBytes) {
    const uint64_t stamp = writes ? seed_ + offset + page : 0;
    std::memcpy(block + page, &stamp, sizeof(stamp));
  }
}

absl::Status StorageFile::Check(const uint8_t* block, uint32_t bytes, uint64_t offset) const {
  for (uint32_t page = 0; page < bytes; page += kStampedBytes) {
    const uint64_t stamp = seed_ + offset + page;
    const char* const rest = &pattern_[(offset + page) % pattern_.size() + sizeof(stamp)];
    if (std::memcmp(block + page, &stamp, sizeof(stamp)) != 0 ||
        std::memcmp(block + page + sizeof(stamp), rest, kStampedBytes - sizeof(stamp)) != 0)
      return absl::DataLossError(
          absl::StrCat("the 4 KiB at offset ", offset + page, " are not what was written"));
  }
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> StorageFile::Run(const StoragePass& pass,
                                          std::chrono::steady_clock::time_point end) {
  const std::unique_ptr<uint8_t, decltype(&std::free)> memory(
      static_cast<uint8_t*>(
          std::aligned_alloc(kStampedBytes, size_t{pass.block_bytes} * (pass.depth + 1))),
      std::free);
  aio_context_t queue = 0;
  if (memory == nullptr || syscall(SYS_io_setup, pass.depth, &queue) != 0)
    return absl::ResourceExhaustedError(absl::StrCat(
        "cannot set up asynchronous I/O: ", ErrorText(errno), "; check fs.aio-max-nr"));
  const absl::Cleanup wait_for_all = [queue] { syscall(SYS_io_destroy, queue); };

  const char* const action = pass.writes ? "write" : "read";
  const uint64_t blocks = (pass.writes ? bytes_ : written_) / pass.block_bytes;
  std::mt19937_64 random(seed_);
  uint64_t begun = 0;
  const auto submit = [&](iocb* request) {
    request->aio_offset =
        static_cast<int64_t>((pass.random ? random() : begun) % blocks * pass.block_bytes);
    ++begun;
    Stamp(std::bit_cast<uint8_t*>(request->aio_buf), pass.block_bytes, request->aio_offset,
          pass.writes);
    return syscall(SYS_io_submit, queue, 1, &request) == 1 ? absl::OkStatus()
                                                           : StorageError(errno, action);
  };
  std::vector<iocb> requests(pass.depth);
  // With a spare block, the next read is under way while the last is checked.
  auto spare = std::bit_cast<uint64_t>(memory.get());
  std::memcpy(memory.get(), pattern_.data(), pass.block_bytes);
  for (uint8_t* block = memory.get() + pass.block_bytes; iocb & request : requests) {
    std::memcpy(block, pattern_.data(), pass.block_bytes);
    request.aio_lio_opcode = pass.writes ? IOCB_CMD_PWRITE : IOCB_CMD_PREAD;
    request.aio_fildes = file_.get();
    request.aio_buf = std::bit_cast<uint64_t>(block);
    request.aio_nbytes = pass.block_bytes;
    block += pass.block_bytes;
    RETURN_IF_ERROR(submit(&request));
  }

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
    if (std::chrono::steady_clock::now() < end) RETURN_IF_ERROR(submit(request));
    if (!pass.writes)
      RETURN_IF_ERROR(Check(std::bit_cast<uint8_t*>(spare), pass.block_bytes, offset));
  }
  if (pass.writes) {
    if (fdatasync(file_.get()) != 0) return StorageError(errno, "flush a file");
    written_ = std::min(bytes_, begun * pass.block_bytes);
  }
  return begun * pass.block_bytes;
}

}  // namespace railcheck::agent
