#include "common/host_list.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace railcheck {
namespace {

constexpr size_t kMaxDigits = 18;  // Fits an int64_t.
constexpr char kDigits[] = "0123456789";

// Numbers from `first` to `last`, padded with zeros to `width`.
struct Range {
  int64_t first = 0;
  int64_t last = 0;
  int width = 0;
};

// Literal text and the bracket after it, if any.
struct Piece {
  absl::string_view text;
  std::vector<Range> ranges;
};

absl::Status BadList(absl::string_view item, absl::string_view problem) {
  return absl::InvalidArgumentError(absl::StrCat("host list ", Quoted(item), " ", problem));
}

bool ParseNumber(absl::string_view text, int64_t& number) {
  return text.size() <= kMaxDigits && text.find_first_not_of(kDigits) == text.npos &&
         absl::SimpleAtoi(text, &number);
}

absl::StatusOr<std::vector<Range>> ParseRanges(absl::string_view item, absl::string_view inside) {
  std::vector<Range> ranges;
  for (const absl::string_view text : absl::StrSplit(inside, ',')) {
    const size_t dash = text.find('-');
    const absl::string_view first = absl::StripAsciiWhitespace(text.substr(0, dash));
    const absl::string_view last =
        dash == text.npos ? first : absl::StripAsciiWhitespace(text.substr(dash + 1));
    Range range{.width = static_cast<int>(first.size())};
    if (!ParseNumber(first, range.first) || !ParseNumber(last, range.last)) {
      return BadList(item, absl::StrCat("has ", Quoted(text),
                                        " in brackets; write numbers, as gpu[001-003,007]"));
    }
    if (range.first > range.last) {
      return BadList(item, "has a range that runs backwards; put the lower number first");
    }
    ranges.push_back(range);
  }
  return ranges;
}

absl::StatusOr<std::vector<Piece>> ParseItem(absl::string_view item) {
  std::vector<Piece> pieces;
  for (absl::string_view rest = item; !rest.empty();) {
    Piece& piece = pieces.emplace_back(Piece{.text = rest.substr(0, rest.find('['))});
    rest.remove_prefix(piece.text.size());
    const size_t close = rest.find(']');
    if (piece.text.find(']') != piece.text.npos || (!rest.empty() && close == rest.npos)) {
      return BadList(item, "has an unmatched bracket; write it as gpu[001-512]");
    }
    if (!std::all_of(piece.text.begin(), piece.text.end(), [](char c) {
          return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
        })) {
      return BadList(item, "has an odd character; use letters, digits, '-', '_' and '.' in names");
    }
    if (rest.empty()) break;
    ASSIGN_OR_RETURN(piece.ranges, ParseRanges(item, rest.substr(1, close - 1)));
    rest.remove_prefix(close + 1);
  }
  return pieces;
}

// Works on the ranges alone, so that an absurd list costs nothing.
absl::Status CheckSize(absl::string_view item, const std::vector<Piece>& pieces, size_t room) {
  double count = 1;
  size_t length = 0;
  for (const Piece& piece : pieces) {
    double numbers = 0;
    size_t digits = 0;
    for (const Range& range : piece.ranges) {
      numbers += range.last - range.first + 1;
      digits = std::max({digits, absl::StrCat(range.last).size(), size_t{0} + range.width});
    }
    count *= std::max(numbers, 1.0);
    length += piece.text.size() + digits;
  }
  if (count > room) {
    return BadList(
        item, absl::StrCat("gives more than ", Count(kMaxHosts, "host"), "; check its ranges"));
  }
  if (length > kMaxNameLength) {
    return BadList(item, absl::StrCat("gives names of over ", kMaxNameLength,
                                      " characters; separate names with commas"));
  }
  return absl::OkStatus();
}

void Expand(const std::vector<Piece>& pieces, size_t at, const std::string& start,
            std::vector<std::string>& hosts) {
  if (at == pieces.size()) return hosts.push_back(start);
  const std::string name = absl::StrCat(start, pieces[at].text);
  if (pieces[at].ranges.empty()) return hosts.push_back(name);
  for (const Range& range : pieces[at].ranges) {
    for (int64_t number = range.first; number <= range.last; ++number) {
      Expand(pieces, at + 1, absl::StrFormat("%s%0*d", name, range.width, number), hosts);
    }
  }
}

// `numbers` are digit strings. Runs that expand to exactly the same strings become ranges.
std::string CompressNumbers(std::vector<absl::string_view> numbers) {
  std::sort(numbers.begin(), numbers.end(), [](absl::string_view a, absl::string_view b) {
    return std::pair(a.size(), a) < std::pair(b.size(), b);
  });
  std::vector<std::string> ranges;
  for (size_t first = 0, end = 0; first < numbers.size(); first = end) {
    const int width = numbers[first].size();
    int64_t next = 0;
    ParseNumber(numbers[first], next);
    while (end < numbers.size() && numbers[end] == absl::StrFormat("%0*d", width, next++)) ++end;
    ranges.emplace_back(numbers[first]);
    if (end - first > 1) absl::StrAppend(&ranges.back(), "-", numbers[end - 1]);
  }
  return numbers.size() == 1 ? ranges[0] : absl::StrCat("[", absl::StrJoin(ranges, ","), "]");
}

// A name around its last number, looking only at the first label if that has one.
struct NumberedName {
  absl::string_view prefix;
  absl::string_view number;
  absl::string_view suffix;
};

NumberedName SplitAtNumber(absl::string_view name) {
  size_t last = name.substr(0, name.find('.')).find_last_of(kDigits);
  if (last == name.npos) last = name.find_last_of(kDigits);
  if (last == name.npos) return {.prefix = name};
  const size_t first = name.find_last_not_of(kDigits, last) + 1;  // npos + 1 is 0.
  if (last - first + 1 > kMaxDigits) return {.prefix = name};
  return {name.substr(0, first), name.substr(first, last - first + 1), name.substr(last + 1)};
}

}  // namespace

std::vector<absl::string_view> SplitOutsideBrackets(absl::string_view text,
                                                    absl::string_view separators) {
  std::vector<absl::string_view> words;
  bool in_brackets = false;
  size_t start = 0;
  for (size_t at = 0; at <= text.size() && words.size() <= kMaxHosts; ++at) {
    if (at == text.size() || (!in_brackets && absl::StrContains(separators, text[at]))) {
      if (at > start) words.push_back(text.substr(start, at - start));
      start = at + 1;
    } else if (text[at] == '[' || text[at] == ']') {
      in_brackets = text[at] == '[';
    }
  }
  return words;
}

absl::StatusOr<std::vector<std::string>> ExpandHostList(absl::string_view list) {
  std::vector<std::string> hosts;
  for (const absl::string_view item : SplitOutsideBrackets(list, ", \t\n\v\f\r")) {
    ASSIGN_OR_RETURN(const std::vector<Piece> pieces, ParseItem(item));
    RETURN_IF_ERROR(CheckSize(item, pieces, kMaxHosts - hosts.size()));
    Expand(pieces, 0, "", hosts);
  }
  if (hosts.empty()) return BadList(list, "names no host; write it as gpu[001-512]");
  return hosts;
}

std::string CompressHostList(const std::vector<std::string>& hosts) {
  using Family = std::tuple<absl::string_view, bool, absl::string_view>;
  std::map<Family, std::vector<absl::string_view>> families;
  for (const absl::string_view host : std::set<absl::string_view>(hosts.begin(), hosts.end())) {
    const NumberedName name = SplitAtNumber(host);
    families[{name.prefix, !name.number.empty(), name.suffix}].push_back(name.number);
  }
  std::vector<std::string> items;
  for (const auto& [family, numbers] : families) {
    const auto& [prefix, numbered, suffix] = family;
    items.push_back(absl::StrCat(prefix, numbered ? CompressNumbers(numbers) : "", suffix));
  }
  return absl::StrJoin(items, ",");
}

std::string HostListForSlurm(const std::vector<std::string>& hosts) {
  std::vector<std::string> ending_in_number;
  std::vector<std::string> items;
  for (const std::string& host : std::set<std::string>(hosts.begin(), hosts.end()))
    (SplitAtNumber(host).suffix.empty() ? ending_in_number : items).push_back(host);
  if (!ending_in_number.empty()) items.insert(items.begin(), CompressHostList(ending_in_number));
  return absl::StrJoin(items, ",");
}

}  // namespace railcheck
