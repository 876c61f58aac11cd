#include "common/text_file.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/file.h"
#include "common/text.h"

namespace railcheck {
namespace {

// Adds to `text` as much of `bytes` as is in the encoding, and returns the rest.
absl::string_view Convert(absl::string_view bytes, const char* encoding, std::string& text) {
  const iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) return bytes;
  char* in = const_cast<char*>(bytes.data());
  size_t in_left = bytes.size();
  for (bool is_full = true; is_full;) {
    std::array<char, 1024> chunk{};
    char* out = chunk.data();
    size_t out_left = chunk.size();
    is_full = iconv(converter, &in, &in_left, &out, &out_left) == SIZE_MAX && errno == E2BIG;
    text.append(chunk.data(), out);
  }
  iconv_close(converter);
  return bytes.substr(bytes.size() - in_left);
}

// A file that several people have edited may have Windows' bytes among its UTF-8.
std::string FromUtf8OrWindows(absl::string_view bytes) {
  std::string text;
  while (!(bytes = Convert(bytes, "UTF-8", text)).empty()) {
    if (!Convert(bytes.substr(0, 1), "WINDOWS-1252", text).empty())
      Convert(bytes.substr(0, 1), "ISO-8859-1", text);
    bytes.remove_prefix(1);
  }
  return text;
}

std::optional<std::string> AsText(absl::string_view bytes) {
  if (!absl::StrContains(bytes, '\0')) return FromUtf8OrWindows(bytes);
  for (const char* encoding : {"UTF-16", "UTF-16BE"}) {
    std::string text;
    // Any bytes pass for UTF-16, but in every language these files are full of ASCII.
    if (Convert(bytes, encoding, text).empty() && !absl::StrContains(text, '\0') &&
        20 * std::ranges::count_if(text, absl::ascii_isascii) >= std::ssize(text))
      return text;
  }
  return std::nullopt;
}

// Text copied from a Markdown page may come between its ``` lines. The lines keep their numbers.
std::string WithoutCodeFence(std::string text) {
  const size_t last = text.rfind("\n```");
  if (absl::StartsWith(text, "```") && last != text.npos) {
    text.erase(last + 1, 3);
    text.erase(0, text.find('\n'));
  }
  return text;
}

}  // namespace

absl::StatusOr<std::string> ReadUsersFile(const std::string& path) {
  absl::StatusOr<std::string> bytes = ReadFile(path);
  if (bytes.ok()) return bytes;
  return absl::InvalidArgumentError(absl::StrCat(bytes.status().message(), "; check the path"));
}

absl::StatusOr<std::string> ReadTextFile(const std::string& path) {
  const absl::StatusOr<std::string> bytes = ReadUsersFile(path);
  return bytes.ok() ? DecodeTextFile(path, *bytes) : bytes;
}

bool IsZipArchive(absl::string_view bytes) { return absl::StartsWith(bytes, "PK\3\4"); }

absl::StatusOr<std::string> DecodeTextFile(const std::string& path, absl::string_view bytes) {
  // The second is the signature of .xls, and of a workbook with a password.
  if (IsZipArchive(bytes) || absl::StartsWith(bytes, "\xd0\xcf\x11\xe0")) {
    return absl::InvalidArgumentError(absl::StrCat(
        Printable(path), " is a workbook or an archive, not a text file; save its sheet as CSV"));
  }
  // DOS ends a file with Ctrl-Z.
  if (const auto text = AsText(absl::StripPrefix(bytes, "\ufeff")))
    return WithoutCodeFence(WithPlainSpaces(absl::StripSuffix(*text, "\x1a")));
  return absl::InvalidArgumentError(absl::StrCat(
      Printable(path), " is not a text file; save it as UTF-8 text (from a spreadsheet, as CSV)"));
}

std::string WithPlainSpaces(absl::string_view text) {
  return absl::StrReplaceAll(text, {{"\r\r\n", "\n"},
                                    {"\r\n", "\n"},
                                    {"\r", "\n"},
                                    {"\u00a0", " "},
                                    {"\u200b", ""},
                                    {"\ufeff", ""}});
}

}  // namespace railcheck
