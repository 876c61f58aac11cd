#include "controller/discover/found_names.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/host_list.h"
#include "common/text.h"

namespace railcheck {
namespace {

constexpr size_t kLongestText = 100;
constexpr size_t kLongestList = 160;
constexpr char kDigits[] = "0123456789";

// Takes a number, or one other character, and gives what it sorts by.
std::tuple<char, size_t, absl::string_view> TakeToken(absl::string_view& text) {
  const char first = text.front();
  absl::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
  text.remove_prefix(std::max<size_t>(digits.size(), 1));
  if (digits.empty()) return {first, 0, ""};
  digits.remove_prefix(std::min(digits.size(), digits.find_first_not_of('0')));
  return {'0', digits.size(), digits};
}

// "GPU007.dc1" gives "gpu".
std::string Series(absl::string_view name) {
  std::string series = absl::AsciiStrToLower(name.substr(0, name.find('.')));
  std::erase_if(series, absl::ascii_isdigit);
  return series;
}

std::string Unique(const std::string& scope, const std::string& wanted,
                   std::set<std::string>& taken) {
  std::string name = wanted;
  for (int copy = 2; !taken.insert(absl::AsciiStrToLower(scope + name)).second; ++copy)
    name = absl::StrCat(wanted, "(", copy, ")");
  return name;
}

}  // namespace

bool NaturalOrder::operator()(absl::string_view a, absl::string_view b) const {
  const bool by_bytes = a < b;
  while (!a.empty() && !b.empty()) {
    const auto first = TakeToken(a);
    const auto second = TakeToken(b);
    if (first != second) return first < second;
  }
  return a.empty() && b.empty() ? by_bytes : a.empty();
}

std::string PlainText(absl::string_view text) {
  while (!text.empty() && !absl::ascii_isalnum(text.front())) text.remove_prefix(1);
  std::string plain{absl::StripTrailingAsciiWhitespace(text.substr(0, kLongestText))};
  for (char& c : plain) {
    if (!absl::ascii_isalnum(c) && !absl::StrContains("-_./:() ", c)) c = '_';
  }
  return plain;
}

bool IsHostName(absl::string_view name) {
  if (name.empty() || !absl::ascii_isalnum(name.front()) || absl::StrContains(name, '['))
    return false;
  const absl::StatusOr<std::vector<std::string>> names = ExpandHostList(name);
  return names.ok() && names->front() == name;
}

std::string ShortList(const std::vector<std::string>& names) {
  std::string list = CompressHostList(names);
  if (list.size() <= kLongestList) return list;
  return absl::StrCat(list.substr(0, kLongestList), "... (", Thousands(std::ssize(names)),
                      " in all)");
}

void NoteNames(Layout& layout, absl::string_view before, const std::vector<std::string>& names,
               absl::string_view after) {
  if (!names.empty()) layout.notes.push_back(absl::StrCat(before, ShortList(names), after));
}

SwitchNames::SwitchNames(const Layout& layout) {
  for (const FoundHost& host : layout.hosts) host_series_.insert(Series(host.name));
  for (const auto& [reason, hosts] : layout.excluded) {
    for (const std::string& host : hosts) host_series_.insert(Series(host));
  }
  for (const std::string& leaf : layout.leaves) taken_.insert(absl::AsciiStrToLower(leaf));
  for (const FoundPort& port : layout.ports) {
    for (const FoundCable& cable : port.cables) {
      if (cable.leaf != kNone)
        taken_.insert(absl::AsciiStrToLower(layout.leaves[cable.leaf] + "\n" + cable.port));
    }
  }
}

std::string SwitchNames::NewSwitch(std::string wanted) {
  while (host_series_.contains(Series(wanted))) wanted.insert(0, "switch-");
  return Unique("", wanted, taken_);
}

std::string SwitchNames::NewPort(const std::string& node, std::string wanted) {
  if (absl::StartsWithIgnoreCase(wanted, "rail") || absl::StartsWith(wanted, "mlx"))
    wanted.insert(0, "port ");
  return Unique(node + "\n", wanted, taken_);
}

}  // namespace railcheck
