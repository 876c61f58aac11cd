#include "agent/host/files.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/file.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace railcheck::agent {

absl::StatusOr<std::string> ReadText(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kLongestSysfsFile));
  std::string line = Printable(absl::StripAsciiWhitespace(text.substr(0, text.find('\n'))));
  if (line.empty()) return absl::NotFoundError(path + " is empty");
  return line;
}

absl::StatusOr<uint64_t> ReadUnsigned(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadText(path));
  uint64_t number = 0;
  if (!absl::SimpleAtoi(text, &number)) return Unexpected(path, text);
  return number;
}

absl::Status Unexpected(const std::string& path, const std::string& text) {
  return absl::InvalidArgumentError(absl::StrCat(path, " holds ", Quoted(text)));
}

std::optional<std::string> ReadLine(const std::string& path) {
  absl::StatusOr<std::string> text = ReadText(path);
  if (!text.ok()) return std::nullopt;
  return *std::move(text);
}

std::optional<int64_t> ReadNumber(const std::string& path) {
  int64_t number = 0;
  if (!absl::SimpleAtoi(ReadLine(path).value_or(""), &number)) return std::nullopt;
  return number;
}

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::vector<std::string> NamesIn(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(Printable(entry->path().filename().string()));
  }
  std::sort(names.begin(), names.end());
  return names;
}

std::optional<std::string> LinkName(const std::string& path) {
  std::error_code error;
  const std::filesystem::path target = std::filesystem::read_symlink(path, error);
  if (error) return std::nullopt;
  return Printable(target.filename().string());
}

std::filesystem::path Resolved(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::canonical(path, ignored);
}

}  // namespace railcheck::agent
