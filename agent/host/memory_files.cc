#include "agent/host/memory_files.h"

#include <cerrno>
#include <functional>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/status_macros.h"

namespace railcheck::agent {

struct MemoryNode : std::enable_shared_from_this<MemoryNode> {
  enum Kind { kFolder, kFile, kLink };

  Kind kind = kFolder;
  int error = 0;
  std::string name;
  MemoryNode* parent = nullptr;
  std::string bytes;  // A file's contents, or a link's target.
  std::map<std::string, std::shared_ptr<MemoryNode>, std::less<>> entries;
};

namespace {

// One look-up of a path, as the kernel does it.
class PathWalk {
 public:
  PathWalk(MemoryNode& root, bool builds) : root_(root), builds_(builds) {}

  // Null if there is none, and then `error` says why.
  MemoryNode* To(absl::string_view path, bool follow_last = true) {
    if (path.empty()) return Fails(ENOENT);
    MemoryNode* at = absl::StartsWith(path, "/") ? &root_ : Enter(root_, "sys");
    while (at != nullptr && !path.empty()) {
      const absl::string_view name = path.substr(0, path.find('/'));
      path = absl::ClippedSubstr(path, name.size() + 1);
      if (name.empty()) continue;
      at = Enter(*at, name);
      if (at == nullptr || at->kind != MemoryNode::kLink || (path.empty() && !follow_last))
        continue;
      at = ++links_ > kMostLinks ? Fails(ELOOP) : To(at->bytes);
    }
    return at;
  }

  int error() const { return error_; }

 private:
  static constexpr int kMostLinks = 40;

  MemoryNode* Fails(int error) {
    error_ = error;
    return nullptr;
  }

  MemoryNode* Enter(MemoryNode& folder, absl::string_view name) {
    if (builds_) folder.kind = MemoryNode::kFolder;
    if (folder.kind != MemoryNode::kFolder) return Fails(ENOTDIR);
    if (folder.error != 0 && !builds_) return Fails(folder.error);
    if (name == ".") return &folder;
    if (name == "..") return folder.parent == nullptr ? &folder : folder.parent;
    if (const auto entry = folder.entries.find(name); entry != folder.entries.end()) {
      return entry->second.get();
    }
    if (!builds_) return Fails(ENOENT);
    const auto node = std::make_shared<MemoryNode>();
    node->name = std::string{name};
    node->parent = &folder;
    folder.entries.emplace(node->name, node);
    return node.get();
  }

  MemoryNode& root_;
  bool builds_;
  int links_ = 0;
  int error_ = 0;
};

absl::StatusOr<const MemoryNode*> FindNode(MemoryNode& root, const std::string& path,
                                           bool follow_last = true) {
  PathWalk walk(root, /*builds=*/false);
  const MemoryNode* node = walk.To(path, follow_last);
  if (node == nullptr) return FileError(walk.error(), path);
  return node;
}

void SetNode(MemoryNode& root, absl::string_view path, MemoryNode::Kind kind, std::string bytes) {
  MemoryNode* node = PathWalk(root, /*builds=*/true).To(path, kind != MemoryNode::kLink);
  if (node == nullptr) return;
  node->kind = kind;
  node->error = 0;
  node->bytes = std::move(bytes);
  if (kind != MemoryNode::kFolder) node->entries.clear();
}

absl::StatusOr<std::string> ReadNode(const MemoryNode& node, const std::string& path, size_t offset,
                                     size_t length) {
  if (node.error != 0) return FileError(node.error, path);
  if (node.kind != MemoryNode::kFile) return FileError(EISDIR, path);
  return std::string{absl::ClippedSubstr(node.bytes, offset, length)};
}

class OpenMemoryFile final : public OpenFile {
 public:
  OpenMemoryFile(const MemoryNode& node, std::string path)
      : node_(node.shared_from_this()), path_(std::move(path)) {}

  absl::StatusOr<std::string> ReadAt(size_t offset, size_t length) const override {
    return ReadNode(*node_, path_, offset, length);
  }

 private:
  std::shared_ptr<const MemoryNode> node_;
  std::string path_;
};

}  // namespace

MemoryFiles::MemoryFiles() : root_(std::make_shared<MemoryNode>()) {}

MemoryFiles& MemoryFiles::Write(absl::string_view path, absl::string_view line) {
  SetNode(*root_, path, MemoryNode::kFile, absl::StrCat(line, "\n"));
  return *this;
}

MemoryFiles& MemoryFiles::WriteIn(absl::string_view folder, Lines lines) {
  for (const auto& [name, line] : lines) Write(absl::StrCat(folder, "/", name), line);
  return *this;
}

MemoryFiles& MemoryFiles::WriteBytes(absl::string_view path, absl::string_view bytes) {
  SetNode(*root_, path, MemoryNode::kFile, std::string{bytes});
  return *this;
}

MemoryFiles& MemoryFiles::MakeFolder(absl::string_view path) {
  SetNode(*root_, path, MemoryNode::kFolder, "");
  return *this;
}

MemoryFiles& MemoryFiles::Link(absl::string_view path, absl::string_view target) {
  PathWalk(*root_, /*builds=*/true).To(target);
  SetNode(*root_, path, MemoryNode::kLink,
          absl::StrCat(absl::StartsWith(target, "/") ? "" : "/sys/", target));
  return *this;
}

MemoryFiles& MemoryFiles::Fail(absl::string_view path, int error) {
  if (MemoryNode* node = PathWalk(*root_, /*builds=*/true).To(path)) {
    if (node->entries.empty()) node->kind = MemoryNode::kFile;
    node->error = error;
  }
  return *this;
}

MemoryFiles& MemoryFiles::Remove(absl::string_view path) {
  const MemoryNode* node = PathWalk(*root_, /*builds=*/false).To(path, /*follow_last=*/false);
  if (node != nullptr && node->parent != nullptr) {
    auto& entries = node->parent->entries;
    entries.erase(entries.find(node->name));
  }
  return *this;
}

absl::StatusOr<std::string> MemoryFiles::Read(const std::string& path) const {
  ASSIGN_OR_RETURN(const MemoryNode* node, FindNode(*root_, path));
  if (node->bytes.size() > kLongestSysfsFile) return absl::OutOfRangeError(path + " is too large");
  return ReadNode(*node, path, /*offset=*/0, kLongestSysfsFile);
}

absl::StatusOr<std::unique_ptr<OpenFile>> MemoryFiles::Open(const std::string& path) const {
  ASSIGN_OR_RETURN(const MemoryNode* node, FindNode(*root_, path));
  // Any other error is the driver's, which is asked only by a read.
  if (node->error == EACCES) return FileError(EACCES, path);
  return std::make_unique<OpenMemoryFile>(*node, path);
}

absl::StatusOr<std::vector<std::string>> MemoryFiles::List(const std::string& folder) const {
  ASSIGN_OR_RETURN(const MemoryNode* node, FindNode(*root_, folder));
  if (node->kind != MemoryNode::kFolder) return FileError(ENOTDIR, folder);
  if (node->error != 0) return FileError(node->error, folder);
  std::vector<std::string> names;
  names.reserve(node->entries.size());
  for (const auto& entry : node->entries) names.push_back(entry.first);
  return names;
}

absl::StatusOr<std::string> MemoryFiles::ReadLink(const std::string& path) const {
  ASSIGN_OR_RETURN(const MemoryNode* node, FindNode(*root_, path, /*follow_last=*/false));
  if (node->kind != MemoryNode::kLink) return FileError(EINVAL, path);
  return node->bytes;
}

absl::StatusOr<std::string> MemoryFiles::Resolve(const std::string& path) const {
  ASSIGN_OR_RETURN(const MemoryNode* node, FindNode(*root_, path));
  std::string resolved;
  for (; node->parent != nullptr; node = node->parent) resolved.insert(0, "/" + node->name);
  return resolved.empty() ? std::string{"/"} : resolved;
}

bool MemoryFiles::Exists(const std::string& path) const {
  return PathWalk(*root_, /*builds=*/false).To(path) != nullptr;
}

}  // namespace railcheck::agent
