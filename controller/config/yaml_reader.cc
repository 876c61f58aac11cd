#include "controller/config/yaml_reader.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text.h"
#include "common/units.h"

namespace railcheck {
namespace {

using Kind = YamlNode::Kind;

absl::StatusOr<uint64_t> ParseInteger(absl::string_view text) {
  uint64_t number = 0;
  if (absl::SimpleAtoi(text, &number)) return number;
  return absl::InvalidArgumentError(
      absl::StrCat(Quoted(text), " is not a whole number from 0 up; write decimal digits only"));
}

absl::StatusOr<double> ParseNumber(absl::string_view text) {
  double number = 0;
  if (absl::SimpleAtod(text, &number) && std::isfinite(number)) return number;
  return absl::InvalidArgumentError(
      absl::StrCat(Quoted(text), " is not a number; write it as 0.5"));
}

absl::StatusOr<bool> ParseBool(absl::string_view text) {
  const std::string word = absl::AsciiStrToLower(text);
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  return absl::InvalidArgumentError(
      absl::StrCat(Quoted(text), " is neither true nor false; write one of them"));
}

}  // namespace

std::string Suggest(absl::string_view word, const std::vector<std::string>& choices) {
  const std::string nearest = DidYouMean(word, choices);
  return nearest.empty() ? absl::StrCat("; use one of ", absl::StrJoin(choices, ", ")) : nearest;
}

bool YamlValue::IsWord(absl::string_view word) const {
  return Is(Kind::kScalar) && absl::EqualsIgnoreCase(node_->text, word);
}

void YamlValue::Complain(absl::string_view message) const {
  problems_->Add(*file_, line_, absl::StrCat(path_, path_.empty() ? "" : ": ", message));
}

void YamlValue::ComplainOfKind(absl::string_view wanted, absl::string_view fix) const {
  std::string found = Quoted(node_->text);
  if (Is(Kind::kList)) found = "a list";
  if (Is(Kind::kMap)) found = "a map";
  Complain(absl::StrCat("expected ", wanted, ", found ", found, "; ", fix));
}

void YamlValue::ComplainOfRange(absl::string_view min, absl::string_view max) const {
  Complain(absl::StrCat(Quoted(node_->text), " is out of range; use ", min, " to ", max));
}

YamlValue YamlValue::Child(const YamlNode* node, int line, absl::string_view key) const {
  YamlValue child = *this;
  child.node_ = node;
  child.line_ = line;
  absl::StrAppend(&child.path_, path_.empty() || key.empty() ? "" : ".", key.substr(0, 80));
  return child;
}

std::optional<std::string> YamlValue::Text() const {
  if (!present()) return std::nullopt;
  if (Is(Kind::kList) || Is(Kind::kMap)) {
    ComplainOfKind("one value", "write one, in quotes if it has brackets or ': '");
    return std::nullopt;
  }
  std::string text = Printable(absl::StripAsciiWhitespace(node_->text));
  if (!text.empty()) return text;
  Complain("the value is empty; write one, or remove it");
  return std::nullopt;
}

template <typename T>
std::optional<T> YamlValue::Parse(absl::StatusOr<T> (*parser)(absl::string_view)) const {
  const std::optional<std::string> text = Text();
  if (!text) return std::nullopt;
  const absl::StatusOr<T> value = parser(*text);
  if (value.ok()) return *value;
  Complain(value.status().message());
  return std::nullopt;
}

template <typename T, typename Formatter>
std::optional<T> YamlValue::InRange(std::optional<T> value, T min, T max, Formatter format) const {
  if (!value || (*value >= min && *value <= max)) return value;
  ComplainOfRange(format(min), format(max));
  return std::nullopt;
}

std::optional<bool> YamlValue::Bool() const { return Parse(ParseBool); }

std::optional<uint64_t> YamlValue::Integer(uint64_t min, uint64_t max) const {
  return InRange(Parse(ParseInteger), min, max, [](uint64_t n) { return absl::StrCat(n); });
}

std::optional<double> YamlValue::Number(double min, double max) const {
  return InRange(Parse(ParseNumber), min, max, [](double n) { return absl::StrCat(n); });
}

std::optional<double> YamlValue::Rate() const {
  const std::optional<double> rate = Parse(ParseRate);
  if (!rate || (*rate >= 1e6 && *rate <= 1e14)) return rate;
  ComplainOfRange("1M", "100T");
  return std::nullopt;
}

std::optional<double> YamlValue::ByteRate() const { return Parse(ParseByteRate); }

std::optional<double> YamlValue::Percent() const {
  const std::optional<double> share = Parse(ParsePercent);
  if (!share || (*share > 0 && *share <= 1)) return share;
  ComplainOfRange("more than 0%, up", "100%");
  return std::nullopt;
}

std::optional<uint64_t> YamlValue::Size(uint64_t min, uint64_t max) const {
  return InRange(Parse(ParseSize), min, max, FormatSize);
}

std::optional<absl::Duration> YamlValue::Duration(absl::Duration min, absl::Duration max) const {
  return InRange(Parse(ParseDuration), min, max, FormatDuration);
}

std::optional<int> YamlValue::Choice(const std::vector<std::string>& words) const {
  const std::optional<std::string> text = Text();
  if (!text) return std::nullopt;
  for (size_t i = 0; i < words.size(); ++i) {
    if (absl::EqualsIgnoreCase(*text, words[i])) return i;
  }
  Complain(absl::StrCat("unknown value ", Quoted(*text), Suggest(*text, words)));
  return std::nullopt;
}

std::vector<std::string> YamlValue::Patterns() const {
  constexpr size_t kMaxPatterns = 100;
  const std::vector<YamlValue> items = NonEmptyList("fill it, or remove it");
  if (items.size() > kMaxPatterns) {
    Complain(absl::StrCat("over ", kMaxPatterns, " patterns; join them with * or [0-9]"));
    return {};
  }
  std::vector<std::string> patterns;
  for (const YamlValue& item : items) {
    const std::optional<std::string> text = item.Text();
    if (!text) continue;
    // Either would match nothing, and so fail every host or ignore no cable.
    if (!std::ranges::all_of(*text, absl::ascii_isascii)) {
      item.Complain(Quoted(*text) + " is not ASCII; type plain quotation marks and dashes");
    } else if (!is_list() && absl::StrContains(*text, ',')) {
      item.Complain(Quoted(*text) + " has a comma; write a list in brackets, as [a, b]");
    }
    patterns.push_back(*text);
  }
  return patterns;
}

std::optional<std::string> YamlValue::Path() const {
  const std::optional<std::string> name = Text();
  if (!name) return std::nullopt;
  return std::filesystem::absolute(*file_).parent_path() / *name;
}

std::optional<YamlValue::NamedFile> YamlValue::File(
    absl::StatusOr<std::string> (*read)(const std::string& path)) const {
  const std::optional<std::string> name = Text();
  if (!name) return std::nullopt;
  const std::string path = std::filesystem::path(*file_).parent_path() / *name;
  absl::StatusOr<std::string> text = read(path);
  if (text.ok()) return NamedFile{path, *std::move(text)};
  Complain(text.status().message());
  return std::nullopt;
}

std::vector<YamlValue> YamlValue::List() const {
  if (Is(Kind::kScalar)) return {*this};
  if (Is(Kind::kMap)) ComplainOfKind("a list", "start each item with '- '");
  if (!Is(Kind::kList)) return {};
  std::vector<YamlValue> items;
  items.reserve(node_->children.size());
  for (const YamlNode& item : node_->children) items.push_back(Child(&item, item.line, ""));
  return items;
}

std::vector<YamlValue> YamlValue::NonEmptyList(absl::string_view fix) const {
  std::vector<YamlValue> items = List();
  if (present() && !is_map() && items.empty()) Complain(absl::StrCat("the list is empty; ", fix));
  return items;
}

std::vector<std::pair<std::string, YamlValue>> YamlValue::Entries() const {
  if (Is(Kind::kScalar) || Is(Kind::kList)) {
    ComplainOfKind("a map", "write 'key: value', with a space after the colon");
  }
  if (!Is(Kind::kMap)) return {};
  std::vector<std::pair<std::string, YamlValue>> entries;
  std::map<std::string, int> first_line;
  for (size_t i = 0; i + 1 < node_->children.size(); i += 2) {
    const YamlNode& key_node = node_->children[i];
    const YamlValue key = Child(&key_node, key_node.line, "");
    const std::optional<std::string> name = key.Text();
    if (!name) continue;
    if (*name == "<<") {
      key.Complain("merge keys are not supported; write the keys out");
    } else if (const auto [first, is_new] = first_line.emplace(*name, key.line()); !is_new) {
      key.Complain(absl::StrCat("duplicate key ", Quoted(*name), ", first on line ", first->second,
                                "; keep one"));
    } else {
      entries.emplace_back(*name, Child(&node_->children[i + 1], key.line(), *name));
    }
  }
  return entries;
}

YamlMap YamlValue::Map(const std::vector<std::string>& keys) const {
  YamlMap map(*this);
  for (auto& entry : Entries()) {
    if (std::ranges::find(keys, entry.first) != keys.end()) {
      map.entries_.push_back(std::move(entry));
    } else if (!problems_->full()) {
      Child(nullptr, entry.second.line(), "")
          .Complain(absl::StrCat("unknown key ", Quoted(entry.first), Suggest(entry.first, keys)));
    }
  }
  return map;
}

YamlValue YamlMap::operator[](absl::string_view key) const {
  for (const auto& [name, value] : entries_) {
    if (name == key) return value;
  }
  return map_.Child(nullptr, map_.line(), key);
}

YamlValue YamlMap::Required(absl::string_view key, absl::string_view example) const {
  YamlValue value = (*this)[key];
  if (value.present() && !value.is_null()) return value;
  // What is not a map at all has had its complaint.
  if (map_.is_map() || map_.is_null()) {
    value.Complain(absl::StrCat("missing; write it as '", key, ": ", example, "'"));
  }
  return map_.Child(nullptr, value.line(), key);
}

}  // namespace railcheck
