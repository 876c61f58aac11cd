#ifndef RAILCHECK_COMMON_HOST_FINDER_H_
#define RAILCHECK_COMMON_HOST_FINDER_H_

#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"

namespace railcheck {

// Finds a host by its name in any letter case, with or without its domain.
class HostFinder {
 public:
  void Add(absl::string_view name, int id);

  // A short name that several hosts share finds none of them.
  std::optional<int> Find(absl::string_view written) const;

 private:
  absl::flat_hash_map<std::string, int> by_name_;
  absl::flat_hash_map<std::string, std::optional<int>> by_first_label_;  // Nothing if shared.
};

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_HOST_FINDER_H_
