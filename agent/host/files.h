#ifndef RAILCHECK_AGENT_HOST_FILES_H_
#define RAILCHECK_AGENT_HOST_FILES_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace railcheck::agent {

inline constexpr size_t kLongestSysfsFile = 64 << 10;
// What reading a file that is closed to the agent's user takes.
inline constexpr char kFilePrivilege[] = "CAP_DAC_READ_SEARCH";

class OpenFile {
 public:
  virtual ~OpenFile() = default;

  // What the file holds there now, which is less than `length` at its end.
  virtual absl::StatusOr<std::string> ReadAt(size_t offset, size_t length) const = 0;
};

// All that the agent asks of a file system. An error has errno's code, and names the path.
// Thread-safe.
class Files {
 public:
  virtual ~Files() = default;

  // OutOfRange beyond kLongestSysfsFile.
  virtual absl::StatusOr<std::string> Read(const std::string& path) const = 0;
  virtual absl::StatusOr<std::unique_ptr<OpenFile>> Open(const std::string& path) const = 0;
  // In any order.
  virtual absl::StatusOr<std::vector<std::string>> List(const std::string& folder) const = 0;
  virtual absl::StatusOr<std::string> ReadLink(const std::string& path) const = 0;
  virtual absl::StatusOr<std::string> Resolve(const std::string& path) const = 0;
  virtual bool Exists(const std::string& path) const = 0;
};

// This machine's.
std::shared_ptr<const Files> SystemFiles();

// The error for a call that failed with an errno.
absl::Status FileError(int error, const std::string& path);
// The error for a file that holds something else than it should.
absl::Status Unexpected(const std::string& path, const std::string& text);

// Reads files of the kind that sysfs and procfs have. Thread-safe, and cheap to copy.
class FileReader {
 public:
  FileReader() : files_(SystemFiles()) {}
  explicit FileReader(std::shared_ptr<const Files> files) : files_(std::move(files)) {}

  const std::shared_ptr<const Files>& files() const { return files_; }

  absl::StatusOr<std::string> ReadAll(const std::string& path) const { return files_->Read(path); }
  absl::StatusOr<std::unique_ptr<OpenFile>> Open(const std::string& path) const {
    return files_->Open(path);
  }

  // A one-line file, as printable text without its newline. An error names the file.
  absl::StatusOr<std::string> ReadText(const std::string& path) const;
  absl::StatusOr<uint64_t> ReadUnsigned(const std::string& path) const;
  // The same, where the reason does not matter.
  std::optional<std::string> ReadLine(const std::string& path) const;
  std::optional<int64_t> ReadNumber(const std::string& path) const;
  // None if the file cannot be read.
  std::vector<std::string> LinesIn(const std::string& path) const;

  bool Exists(const std::string& path) const { return files_->Exists(path); }
  // A folder's entries, by name. None if it cannot be read.
  std::vector<std::string> NamesIn(const std::string& folder) const;
  // The last part of what a symbolic link points to.
  std::optional<std::string> LinkName(const std::string& path) const;
  // The path without its links. Empty if it leads nowhere.
  std::filesystem::path Resolved(const std::filesystem::path& path) const;

 private:
  std::shared_ptr<const Files> files_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_FILES_H_
