#ifndef RAILCHECK_AGENT_HOST_MEMORY_FILES_H_
#define RAILCHECK_AGENT_HOST_MEMORY_FILES_H_

#include <initializer_list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "agent/host/files.h"

namespace railcheck::agent {

struct MemoryNode;

// A file system in memory, for a host that does not exist. A path without a leading slash starts at
// /sys. Building follows links, makes the folders on the way, and replaces what is there.
// Any number of threads may read, but not while one builds.
class MemoryFiles final : public Files {
 public:
  using Lines = std::initializer_list<std::pair<absl::string_view, absl::string_view>>;

  MemoryFiles();
  MemoryFiles(const MemoryFiles&) = delete;
  MemoryFiles& operator=(const MemoryFiles&) = delete;

  // Adds a newline, as sysfs does. Whoever has the file open sees the change.
  MemoryFiles& Write(absl::string_view path, absl::string_view line);
  // Each name may be a path below `folder`.
  MemoryFiles& WriteIn(absl::string_view folder, Lines lines);
  MemoryFiles& WriteBytes(absl::string_view path, absl::string_view bytes);
  MemoryFiles& MakeFolder(absl::string_view path);
  // A target that is not there yet is made, as a folder.
  MemoryFiles& Link(absl::string_view path, absl::string_view target);
  // Reading the file, or the folder and all in it, gives this errno. Writing a file ends that.
  MemoryFiles& Fail(absl::string_view path, int error);
  // Of a link, only the link.
  MemoryFiles& Remove(absl::string_view path);

  absl::StatusOr<std::string> Read(const std::string& path) const override;
  absl::StatusOr<std::unique_ptr<OpenFile>> Open(const std::string& path) const override;
  absl::StatusOr<std::vector<std::string>> List(const std::string& folder) const override;
  absl::StatusOr<std::string> ReadLink(const std::string& path) const override;
  absl::StatusOr<std::string> Resolve(const std::string& path) const override;
  bool Exists(const std::string& path) const override;

 private:
  std::shared_ptr<MemoryNode> root_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_MEMORY_FILES_H_
