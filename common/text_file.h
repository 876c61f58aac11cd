#ifndef RAILCHECK_COMMON_TEXT_FILE_H_
#define RAILCHECK_COMMON_TEXT_FILE_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace railcheck {

// A file as editors and spreadsheets save it (UTF-8, UTF-16 or Latin-1; any line ends), turned into
// UTF-8 with "\n" line ends and plain spaces. Fails with InvalidArgument, naming `path`.
absl::StatusOr<std::string> ReadTextFile(const std::string& path);

// The same, given the file's bytes.
absl::StatusOr<std::string> DecodeTextFile(const std::string& path, absl::string_view bytes);

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_TEXT_FILE_H_
