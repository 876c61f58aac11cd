#ifndef RAILCHECK_COMMON_HOST_LIST_H_
#define RAILCHECK_COMMON_HOST_LIST_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace railcheck {

inline constexpr int kMaxHosts = 65536;

// Expands a Slurm host list such as "gpu[001-003,007],login1", in order. A list of more than
// kMaxHosts names is refused before it is expanded.
absl::StatusOr<std::vector<std::string>> ExpandHostList(absl::string_view list);

// The shortest usual way to write `hosts` as a Slurm host list.
std::string CompressHostList(const std::vector<std::string>& hosts);

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_HOST_LIST_H_
