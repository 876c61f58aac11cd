#include "common/text.h"

#include <algorithm>
#include <cstdlib>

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

// C0, DEL and C1: terminals act on all three.
bool IsControl(absl::string_view character) {
  const auto first = static_cast<unsigned char>(character[0]);
  return first < 0x20 || first == 0x7f ||
         (first == 0xc2 && static_cast<unsigned char>(character[1]) < 0xa0);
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

size_t Utf8CharacterLength(absl::string_view text) {
  if (text.empty()) return 0;
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < 0x80) return 1;
  if (first < 0xc2 || first > 0xf4) return 0;
  const size_t length = first < 0xe0 ? 2 : (first < 0xf0 ? 3 : 4);
  if (text.size() < length) return 0;
  uint32_t code = first & (0x7f >> length);
  for (size_t i = 1; i < length; ++i) {
    const auto next = static_cast<unsigned char>(text[i]);
    if ((next & 0xc0) != 0x80) return 0;
    code = (code << 6) | (next & 0x3f);
  }
  constexpr uint32_t kSmallestOfLength[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code < kSmallestOfLength[length] || code > 0x10ffff || is_surrogate ? 0 : length;
}

std::string Printable(absl::string_view text) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const size_t length = Utf8CharacterLength(text);
    if (length == 0 || IsControl(text)) {
      result += absl::ascii_isspace(text[0]) ? ' ' : '?';
    } else {
      result.append(text.data(), length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

std::string Quoted(absl::string_view text) {
  return absl::StrCat("'", Printable(text.substr(0, kLongestQuote)),
                      text.size() > kLongestQuote ? "...'" : "'");
}

}  // namespace railcheck
