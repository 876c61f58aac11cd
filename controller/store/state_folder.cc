#include "controller/store/state_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "controller/store/schema.h"

namespace railcheck {
namespace {

// SQLite takes a file of 0 or 1 bytes for a new database, and fills a part of a page with zeros. It
// notices the loss of whole pages by itself.
absl::Status CheckNotCutShort(const std::string& path) {
  constexpr uintmax_t kPageBytes = 4096;  // SQLite's default, which railcheck has always used.
  std::error_code error;
  const uintmax_t bytes = std::filesystem::file_size(path, error);
  if (error) return absl::OkStatus();  // Opening it tells why.
  // A crash can leave a part of a page, which the write-ahead log then completes.
  const uintmax_t log_bytes = std::filesystem::file_size(path + "-wal", error);
  const bool has_log = !error && log_bytes > 0;
  if (bytes >= kPageBytes && (bytes % kPageBytes == 0 || has_log)) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat(Printable(path), bytes == 0 ? " is empty" : " is cut short",
                   ", as after a failed copy; restore it from a backup, or "
                   "move it aside to start without runs"));
}

// Makes it under another name, and gives it its own once it is whole.
absl::Status CreateDatabaseFile(const std::string& path) {
  const std::string draft = path + "-new";
  std::error_code error;
  // SQLite would replay a log that was left by a database that has been moved aside.
  for (const std::string& stale : {draft, draft + "-wal", draft + "-journal", path + "-wal"})
    std::filesystem::remove(stale, error);
  RETURN_IF_ERROR(OpenWithSchema(draft).status());
  std::filesystem::rename(draft, path, error);
  if (!error) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("cannot create ", Printable(path), ": ", error.message(),
                   "; it needs a writable folder on a local disk with room"));
}

}  // namespace

absl::Status PrepareStateFolder(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  const int descriptor = error ? -1 : open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) {
    if (!error) error.assign(errno, std::generic_category());
    return absl::InvalidArgumentError(
        absl::StrCat("cannot create the state folder ", Quoted(folder), ": ", error.message()));
  }
  const absl::Cleanup close_folder = [descriptor] { close(descriptor); };
  const std::string path = folder + "/railcheck.db";
  const auto is_there = [&] {
    return std::filesystem::exists(std::filesystem::symlink_status(path, error));
  };
  // Of two controllers that start at once, the second must not replace the first's database. The
  // first holds the lock only briefly, unless it is a site's `flock` around this very program.
  for (int tries = 0; tries < 500 && !is_there(); ++tries) {
    if (flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  if (is_there()) return CheckNotCutShort(path);
  RETURN_IF_ERROR(CreateDatabaseFile(path));
  fsync(descriptor);  // Not every file system can do this for a folder.
  return absl::OkStatus();
}

absl::Status CopyStateFolder(const std::string& from, const std::string& to) {
  namespace fs = std::filesystem;
  const std::unique_ptr<FILE, int (*)(FILE*)> file(fopen((from + "/railcheck.db").c_str(), "re"),
                                                   fclose);
  // Unlike a process's lock, this kind outlasts the closing of the copy's own descriptor.
  struct flock whole = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
  if (file != nullptr && fcntl(fileno(file.get()), F_OFD_SETLK, &whole) != 0 && errno == EAGAIN) {
    return absl::FailedPreconditionError(absl::StrCat(
        Printable(from),
        " is locked; is another controller using this state folder? Ask it with --controller"));
  }
  RETURN_IF_ERROR(CheckNotCutShort(from + "/railcheck.db"));
  std::error_code error;
  fs::create_directories(to, error);
  // After a crash, the last transactions are in the write-ahead log.
  for (const char* name : {"/railcheck.db", "/railcheck.db-wal"}) {
    if (!error && fs::exists(from + name, error) && fs::copy_file(from + name, to + name, error))
      fs::permissions(to + name, fs::perms::owner_write, fs::perm_options::add, error);
  }
  if (!error) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("cannot copy the database from ", Printable(from), " to ", Printable(to), ": ",
                   error.message(), "; it must be readable, and TMPDIR needs room for it"));
}

}  // namespace railcheck
