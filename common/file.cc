#include "common/file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/units.h"

namespace railcheck {
namespace {

absl::Status CannotRead(int error, const std::string& path) {
  return absl::ErrnoToStatus(error, absl::StrCat("cannot read ", Printable(path)));
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_bytes) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return CannotRead(errno, path);
  const absl::Cleanup close_file = [fd] { close(fd); };

  // Pipes and sysfs report no useful size, so the limit applies to what arrives.
  std::string bytes;
  char chunk[16 * 1024];
  while (bytes.size() <= max_bytes) {
    const ssize_t count = read(fd, chunk, sizeof(chunk));
    if (count == 0) return bytes;
    if (count < 0 && errno != EINTR) return CannotRead(errno, path);
    if (count > 0) bytes.append(chunk, count);
  }
  return absl::OutOfRangeError(
      absl::StrCat(Printable(path), " is larger than the limit of ", FormatSize(max_bytes)));
}

}  // namespace railcheck
