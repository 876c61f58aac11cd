#ifndef RAILCHECK_AGENT_HOST_FILES_H_
#define RAILCHECK_AGENT_HOST_FILES_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace railcheck::agent {

inline constexpr size_t kLongestSysfsFile = 64 << 10;
// What reading a file that is closed to the agent's user takes.
inline constexpr char kFilePrivilege[] = "CAP_DAC_READ_SEARCH";

// A one-line file, as printable text without its newline. An error names the file.
absl::StatusOr<std::string> ReadText(const std::string& path);
absl::StatusOr<uint64_t> ReadUnsigned(const std::string& path);
// The error for a file that holds something else than it should.
absl::Status Unexpected(const std::string& path, const std::string& text);

// The same, where the reason does not matter.
std::optional<std::string> ReadLine(const std::string& path);
std::optional<int64_t> ReadNumber(const std::string& path);

bool Exists(const std::string& path);
// A folder's entries, by name. None if it cannot be read.
std::vector<std::string> NamesIn(const std::string& folder);
// The last part of what a symbolic link points to.
std::optional<std::string> LinkName(const std::string& path);
// The path without its links. Empty if it leads nowhere.
std::filesystem::path Resolved(const std::filesystem::path& path);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_HOST_FILES_H_
