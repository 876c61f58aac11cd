#include "controller/store/state_folder.h"

#include <fcntl.h>

#include <cstdio>
#include <filesystem>
#include <memory>

#include "absl/strings/str_cat.h"
#include "common/text.h"

namespace railcheck {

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
