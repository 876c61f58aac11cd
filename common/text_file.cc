#include "common/text_file.h"

#include <cstdint>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/file.h"
#include "common/text.h"

namespace railcheck {
namespace {

void AppendUtf8(uint32_t code, std::string& text) {
  const int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  constexpr uint32_t kLeadBits[] = {0, 0xc0, 0xe0, 0xf0};
  text += static_cast<char>(kLeadBits[trailing] | (code >> (6 * trailing)));
  for (int i = trailing - 1; i >= 0; --i) {
    text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3f));
  }
}

std::string FromUtf16(absl::string_view bytes, bool big_endian) {
  const auto unit = [&](size_t at) -> uint32_t {
    if (at + 1 >= bytes.size()) return 0;
    return static_cast<uint8_t>(bytes[at + (big_endian ? 0 : 1)]) << 8 |
           static_cast<uint8_t>(bytes[at + (big_endian ? 1 : 0)]);
  };
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 2) {
    uint32_t code = unit(at);
    if ((code & 0xfc00) == 0xd800 && (unit(at + 2) & 0xfc00) == 0xdc00) {
      at += 2;
      code = 0x10000 + ((code & 0x3ff) << 10 | (unit(at) & 0x3ff));
    }
    AppendUtf8((code & ~0x7ffU) == 0xd800 ? 0xfffd : code, text);
  }
  return text;
}

// Bytes that are not UTF-8 are taken for Latin-1, which is what older spreadsheets write.
std::string FromUtf8OrLatin1(absl::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  for (size_t at = 0; at < bytes.size();) {
    if (const size_t length = Utf8CharacterLength(bytes.substr(at)); length > 0) {
      text.append(bytes.data() + at, length);
      at += length;
    } else {
      AppendUtf8(static_cast<uint8_t>(bytes[at++]), text);
    }
  }
  return text;
}

// Without a byte-order mark, UTF-16 shows in the zero byte of its first character.
std::string Decode(absl::string_view bytes) {
  if (bytes.size() < 2) return FromUtf8OrLatin1(bytes);
  if (absl::StartsWith(bytes, "\xfe\xff") || bytes[0] == '\0') return FromUtf16(bytes, true);
  if (absl::StartsWith(bytes, "\xff\xfe") || bytes[1] == '\0') return FromUtf16(bytes, false);
  return FromUtf8OrLatin1(bytes);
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

absl::StatusOr<std::string> ReadTextFile(const std::string& path) {
  const absl::StatusOr<std::string> bytes = ReadFile(path);
  if (!bytes.ok()) {
    return absl::InvalidArgumentError(absl::StrCat(bytes.status().message(), "; check the path"));
  }
  return DecodeTextFile(path, *bytes);
}

absl::StatusOr<std::string> DecodeTextFile(const std::string& path, absl::string_view bytes) {
  // .xlsx and .ods are zip archives, and .xls is a compound file.
  if (absl::StartsWith(bytes, "PK\3\4") || absl::StartsWith(bytes, "\xd0\xcf\x11\xe0")) {
    return absl::InvalidArgumentError(absl::StrCat(
        Printable(path), " is a workbook or an archive, not a text file; save its sheet as CSV"));
  }
  const std::string text = Decode(bytes);
  if (absl::StrContains(text, '\0')) {
    return absl::InvalidArgumentError(
        absl::StrCat(Printable(path),
                     " is not a text file; save it as UTF-8 text (from a spreadsheet, as CSV)"));
  }
  // Pasting from a document brings invisible characters, and DOS ends a file with Ctrl-Z.
  return WithoutCodeFence(absl::StrReplaceAll(absl::StripSuffix(text, "\x1a"), {{"\r\r\n", "\n"},
                                                                                {"\r\n", "\n"},
                                                                                {"\r", "\n"},
                                                                                {"\u00a0", " "},
                                                                                {"\u200b", ""},
                                                                                {"\ufeff", ""}}));
}

}  // namespace railcheck
