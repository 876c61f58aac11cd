#include "agent/host/files.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace railcheck::agent {

absl::StatusOr<std::string> FileReader::ReadText(const std::string& path) const {
  ASSIGN_OR_RETURN(const std::string text, ReadAll(path));
  std::string line = Printable(absl::StripAsciiWhitespace(text.substr(0, text.find('\n'))));
  if (line.empty()) return absl::NotFoundError(path + " is empty");
  return line;
}

absl::StatusOr<uint64_t> FileReader::ReadUnsigned(const std::string& path) const {
  ASSIGN_OR_RETURN(const std::string text, ReadText(path));
  uint64_t number = 0;
  if (!absl::SimpleAtoi(text, &number)) return Unexpected(path, text);
  return number;
}

absl::Status FileError(int error, const std::string& path) {
  return absl::ErrnoToStatus(error, absl::StrCat("cannot read ", Printable(path)));
}

absl::Status Unexpected(const std::string& path, const std::string& text) {
  return absl::InvalidArgumentError(absl::StrCat(path, " holds ", Quoted(text)));
}

std::optional<std::string> FileReader::ReadLine(const std::string& path) const {
  absl::StatusOr<std::string> text = ReadText(path);
  if (!text.ok()) return std::nullopt;
  return *std::move(text);
}

std::optional<int64_t> FileReader::ReadNumber(const std::string& path) const {
  int64_t number = 0;
  if (!absl::SimpleAtoi(ReadLine(path).value_or(""), &number)) return std::nullopt;
  return number;
}

std::vector<std::string> FileReader::LinesIn(const std::string& path) const {
  const std::string text = ReadAll(path).value_or("");
  return absl::StrSplit(text, '\n', absl::SkipEmpty());
}

std::vector<std::string> FileReader::NamesIn(const std::string& folder) const {
  std::vector<std::string> names = files_->List(folder).value_or(std::vector<std::string>());
  for (std::string& name : names) name = Printable(name);
  std::sort(names.begin(), names.end());
  return names;
}

std::optional<std::string> FileReader::LinkName(const std::string& path) const {
  const absl::StatusOr<std::string> target = files_->ReadLink(path);
  if (!target.ok()) return std::nullopt;
  return Printable(std::filesystem::path(*target).filename().string());
}

std::filesystem::path FileReader::Resolved(const std::filesystem::path& path) const {
  return files_->Resolve(path.string()).value_or("");
}

}  // namespace railcheck::agent
