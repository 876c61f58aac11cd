#ifndef RAILCHECK_COMMON_TEXT_FILE_H_
#define RAILCHECK_COMMON_TEXT_FILE_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace railcheck {

// The bytes of a file that a user has named. Like the next two, it fails with InvalidArgument,
// naming `path`.
absl::StatusOr<std::string> ReadUsersFile(const std::string& path);

// A file as editors and spreadsheets save it (UTF-8, UTF-16, Windows-1252 or Latin-1),
// WithPlainSpaces in UTF-8.
absl::StatusOr<std::string> ReadTextFile(const std::string& path);

// The same, given the file's bytes.
absl::StatusOr<std::string> DecodeTextFile(const std::string& path, absl::string_view bytes);

// With "\n" line ends, and without the invisible characters that pasting from a document brings.
std::string WithPlainSpaces(absl::string_view text);

// As .xlsx and .ods are.
bool IsZipArchive(absl::string_view bytes);

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_TEXT_FILE_H_
