#include "agent/child/storage.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <future>
#include <latch>
#include <vector>

#include "absl/strings/str_cat.h"
#include "agent/child/storage_file.h"
#include "agent/verbs/problem.h"
#include "common/status_macros.h"
#include "common/units.h"

namespace railcheck::agent {
namespace {

using StorageFigures = v1::HostTestResult::Storage;

// Each has a thread, so that checking what is read keeps up with the fastest drives.
constexpr int kStorageFiles = 4;
constexpr StoragePass kWritePass = {
    .writes = true, .block_bytes = kLargestStorageBlock, .depth = 8};
constexpr StoragePass kReadPass = {.block_bytes = kLargestStorageBlock, .depth = 8};
constexpr StoragePass kRandomPass = {.random = true, .block_bytes = 4096, .depth = 64};
constexpr uint64_t kFewestStorageBytes = 64 << 20;

absl::StatusOr<StorageFigures> DescribeFolder(const std::string& path) {
  struct stat folder {};
  struct stat root {};
  struct statfs system {};
  if (stat(path.c_str(), &folder) != 0 || statfs(path.c_str(), &system) != 0 ||
      stat("/", &root) != 0) {
    const int error = errno;
    const std::string cause = absl::StrCat("cannot open the folder: ", ErrorText(error));
    return error == EACCES ? absl::PermissionDeniedError(cause + "; let the agent's user in")
                           : absl::UnknownError(cause);
  }
  if (!S_ISDIR(folder.st_mode)) {
    return absl::NotFoundError(
        absl::StrCat("it is ", S_ISREG(folder.st_mode) ? "a file" : "a device",
                     ", and railcheck writes only to files of its own; name a folder"));
  }
  const auto type = static_cast<uint32_t>(system.f_type);
  if (type == TMPFS_MAGIC || type == RAMFS_MAGIC)
    return absl::NotFoundError("it is in memory; name a folder on a drive or a file server");
  constexpr uint32_t kZfs = 0x2fc12fc1;
  constexpr std::array<uint32_t, 6> kLocal = {EXT4_SUPER_MAGIC,      XFS_SUPER_MAGIC,
                                              BTRFS_SUPER_MAGIC,     F2FS_SUPER_MAGIC,
                                              OVERLAYFS_SUPER_MAGIC, kZfs};
  StorageFigures figures;
  figures.set_place(std::ranges::count(kLocal, type) == 0 ? StorageFigures::PLACE_REMOTE
                    : folder.st_dev == root.st_dev        ? StorageFigures::PLACE_ROOT
                                                          : StorageFigures::PLACE_LOCAL);
  figures.set_free_bytes(system.f_bavail * system.f_frsize);
  return figures;
}

// Bytes a second, of all the files together.
absl::StatusOr<double> RunPass(std::vector<StorageFile>& files, const StoragePass& pass,
                               uint64_t duration_us) {
  std::latch ready(std::ssize(files));
  std::vector<std::future<absl::StatusOr<StorageTransfer>>> threads;
  threads.reserve(files.size());
  for (StorageFile& file : files)
    threads.push_back(std::async(std::launch::async, [&] {
      return file.Run(pass, std::chrono::microseconds(duration_us), ready);
    }));
  StorageTransfer all = {.start = std::chrono::steady_clock::time_point::max(), .end = {}};
  for (auto& thread : threads) {
    ASSIGN_OR_RETURN(const StorageTransfer one, thread.get());
    all = {all.bytes + one.bytes, std::min(all.start, one.start), std::max(all.end, one.end)};
  }
  return all.bytes / std::chrono::duration<double>(all.end - all.start).count();
}

}  // namespace

absl::Status RunStorage(const v1::HostTest::Storage& order, Progress& progress) {
  progress.Begin("opening the folder");
  ASSIGN_OR_RETURN(StorageFigures figures, DescribeFolder(order.path()));
  const uint64_t room = figures.free_bytes() / 4;
  if (room < kFewestStorageBytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("less than ", FormatSize(4 * kFewestStorageBytes), " are free; make room"));
  }
  const uint64_t blocks = std::clamp(order.most_bytes(), kFewestStorageBytes, room) /
                          kStorageFiles / kLargestStorageBlock;
  progress.Begin("making files");
  std::vector<StorageFile> files;
  for (int i = 0; i < kStorageFiles; ++i) {
    ASSIGN_OR_RETURN(StorageFile file,
                     StorageFile::Create(order.path(), blocks * kLargestStorageBlock));
    files.push_back(std::move(file));
  }

  progress.Begin("writing");
  ASSIGN_OR_RETURN(const double written, RunPass(files, kWritePass, order.duration_us()));
  progress.Begin("reading");
  ASSIGN_OR_RETURN(const double read, RunPass(files, kReadPass, order.duration_us()));
  progress.Begin("reading at random");
  ASSIGN_OR_RETURN(const double sampled, RunPass(files, kRandomPass, order.duration_us()));
  figures.set_write_bps(8 * written);
  figures.set_read_bps(8 * read);
  figures.set_read_iops(sampled / kRandomPass.block_bytes);
  progress.Update([&](v1::HostTestResult& result) { *result.mutable_storage() = figures; });
  progress.Begin("removing its files");
  return absl::OkStatus();
}

}  // namespace railcheck::agent
