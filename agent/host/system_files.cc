#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "agent/host/files.h"
#include "agent/verbs/descriptor.h"
#include "common/file.h"

namespace railcheck::agent {
namespace {

class OpenSystemFile final : public OpenFile {
 public:
  OpenSystemFile(Descriptor file, std::string path)
      : file_(std::move(file)), path_(std::move(path)) {}

  absl::StatusOr<std::string> ReadAt(size_t offset, size_t length) const override {
    std::string bytes(length, '\0');
    const ssize_t count = pread(file_.get(), bytes.data(), length, offset);
    if (count < 0) return FileError(errno, path_);
    bytes.resize(count);
    return bytes;
  }

 private:
  Descriptor file_;
  std::string path_;
};

class SystemFileTree final : public Files {
 public:
  absl::StatusOr<std::string> Read(const std::string& path) const override {
    return ReadFile(path, kLongestSysfsFile);
  }

  absl::StatusOr<std::unique_ptr<OpenFile>> Open(const std::string& path) const override {
    Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (file.get() < 0) return FileError(errno, path);
    return std::make_unique<OpenSystemFile>(std::move(file), path);
  }

  absl::StatusOr<std::vector<std::string>> List(const std::string& folder) const override {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      names.push_back(entry->path().filename().string());
    }
    if (error) return FileError(error.value(), folder);
    return names;
  }

  absl::StatusOr<std::string> ReadLink(const std::string& path) const override {
    std::error_code error;
    const std::filesystem::path target = std::filesystem::read_symlink(path, error);
    if (error) return FileError(error.value(), path);
    return target.string();
  }

  absl::StatusOr<std::string> Resolve(const std::string& path) const override {
    std::error_code error;
    const std::filesystem::path resolved = std::filesystem::canonical(path, error);
    if (error) return FileError(error.value(), path);
    return resolved.string();
  }

  bool Exists(const std::string& path) const override { return access(path.c_str(), F_OK) == 0; }
};

}  // namespace

std::shared_ptr<const Files> SystemFiles() { return std::make_shared<SystemFileTree>(); }

}  // namespace railcheck::agent
