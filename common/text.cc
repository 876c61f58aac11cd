#include "common/text.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace railcheck {
namespace {

constexpr size_t kLongestQuote = 80;

// Insertions, deletions, replacements and swaps of neighbours.
size_t EditDistance(absl::string_view a, absl::string_view b) {
  std::vector<std::vector<size_t>> cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1,
                             cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[a.size()][b.size()];
}

const utf8proc_uint8_t* Bytes(absl::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

}  // namespace

std::string DidYouMean(absl::string_view word, const std::vector<std::string>& choices) {
  if (word.size() > kLongestQuote) return "";
  const std::string lower_word = absl::AsciiStrToLower(word);
  const std::string* nearest = nullptr;
  size_t nearest_distance = 0;
  for (const std::string& choice : choices) {
    const std::string lower_choice = absl::AsciiStrToLower(choice);
    const size_t distance = EditDistance(lower_word, lower_choice);
    // "speed" is far from "link_speed" in edits, but plainly means it.
    const bool is_part =
        std::min(word.size(), choice.size()) >= 4 && (absl::StrContains(lower_choice, lower_word) ||
                                                      absl::StrContains(lower_word, lower_choice));
    const bool is_near = distance <= std::max(word.size(), choice.size()) / 3 || is_part;
    if (is_near && (nearest == nullptr || distance < nearest_distance)) {
      nearest = &choice;
      nearest_distance = distance;
    }
  }
  return nearest == nullptr ? "" : absl::StrCat("; did you mean '", *nearest, "'?");
}

std::string Thousands(int64_t count) {
  std::string number = absl::StrCat(count);
  const int first_digit = count < 0 ? 1 : 0;
  for (int at = static_cast<int>(number.size()) - 3; at > first_digit; at -= 3) {
    number.insert(number.begin() + at, ',');
  }
  return number;
}

std::string Count(int64_t count, absl::string_view noun, absl::string_view plural) {
  const std::string number = Thousands(count);
  if (count == 1) return absl::StrCat(number, " ", noun);
  return plural.empty() ? absl::StrCat(number, " ", noun, "s") : absl::StrCat(number, " ", plural);
}

std::string FoldCase(absl::string_view text) {
  if (std::ranges::all_of(text, absl::ascii_isascii)) return absl::AsciiStrToLower(text);
  const std::unique_ptr<utf8proc_uint8_t, decltype(&free)> folded(
      utf8proc_NFKC_Casefold(Bytes(Printable(text))), free);
  return reinterpret_cast<const char*>(folded.get());
}

std::string Printable(absl::string_view text) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t length = utf8proc_iterate(Bytes(text), std::ssize(text), &code);
    if (length <= 0 || utf8proc_category(code) == UTF8PROC_CATEGORY_CC) {
      result += absl::ascii_isspace(text[0]) ? ' ' : '?';
    } else {
      result.append(text.data(), length);
    }
    text.remove_prefix(std::max<utf8proc_ssize_t>(length, 1));
  }
  return result;
}

std::string Quoted(absl::string_view text) {
  return absl::StrCat("'", Printable(text.substr(0, kLongestQuote)),
                      text.size() > kLongestQuote ? "...'" : "'");
}

}  // namespace railcheck
