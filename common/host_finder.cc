#include "common/host_finder.h"

#include "absl/strings/ascii.h"
#include "common/host_list.h"

namespace railcheck {

void HostFinder::Add(absl::string_view name, int id) {
  const std::string lower = absl::AsciiStrToLower(name);
  by_name_[lower] = id;
  const auto [entry, is_new] = by_first_label_.emplace(lower.substr(0, lower.find('.')), id);
  if (!is_new) entry->second.reset();
}

std::optional<int> HostFinder::Find(absl::string_view written) const {
  std::string name = absl::AsciiStrToLower(written);
  if (const auto found = by_first_label_.find(name);
      found != by_first_label_.end() && found->second) {
    return found->second;
  }
  while (true) {
    if (const auto found = by_name_.find(name); found != by_name_.end()) return found->second;
    const size_t dot = name.rfind('.', kMaxNameLength);
    if (dot == name.npos) return std::nullopt;
    name.resize(dot);
  }
}

}  // namespace railcheck
