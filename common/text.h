#ifndef RAILCHECK_COMMON_TEXT_H_
#define RAILCHECK_COMMON_TEXT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace railcheck {

// "; did you mean 'rails'?" for the choice nearest to `word`, or "" if none is near.
std::string DidYouMean(absl::string_view word, const std::vector<std::string>& choices);

// "4,096".
std::string Thousands(int64_t count);

// "1 port", "4,096 ports". `plural` defaults to the noun with an s.
std::string Count(int64_t count, absl::string_view noun, absl::string_view plural = "");

// Valid UTF-8 without control characters, so that it is safe in a terminal and in a protobuf.
std::string Printable(absl::string_view text);

// Printable text in single quotes, cut short if it is long: how messages repeat a user's input.
std::string Quoted(absl::string_view text);

// What the spellings of a name share that differ only in letter case, or in how accents are
// encoded.
std::string FoldCase(absl::string_view text);

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_TEXT_H_
