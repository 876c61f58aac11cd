#include "common/text_file.h"

#include <iconv.h>

#include <algorithm>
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

// The first in which a file is text is taken for its own.
constexpr const char* kEncodings[] = {"UTF-8", "WINDOWS-1252", "ISO-8859-1", "UTF-16", "UTF-16BE"};

std::optional<std::string> AsText(absl::string_view bytes, const char* encoding) {
  const iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) return std::nullopt;
  std::string text(3 * bytes.size(), '\0');
  char* in = const_cast<char*>(bytes.data());
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  text.resize(text.size() - out_left);
  // Any bytes pass for UTF-16, but in every language these files are full of ASCII.
  const bool has_ascii = 20 * std::ranges::count_if(text, absl::ascii_isascii) >= std::ssize(text);
  if (in_left > 0 || absl::StrContains(text, '\0') || !has_ascii) return std::nullopt;
  return text;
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
  for (const char* encoding : kEncodings) {
    // DOS ends a file with Ctrl-Z.
    if (const auto text = AsText(absl::StripPrefix(bytes, "\ufeff"), encoding))
      return WithoutCodeFence(WithPlainSpaces(absl::StripSuffix(*text, "\x1a")));
  }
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
