#ifndef RAILCHECK_COMMON_HOST_LIST_H_
#define RAILCHECK_COMMON_HOST_LIST_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace railcheck {

inline constexpr int kMaxHosts = 65536;
inline constexpr size_t kMaxNameLength = 253;  // DNS's limit.

// Expands a Slurm host list such as "gpu[001-003,007],login1", in order. A list of more than
// kMaxHosts names is refused before it is expanded.
absl::StatusOr<std::vector<std::string>> ExpandHostList(absl::string_view list);

// The shortest usual way to write `hosts` as a Slurm host list.
std::string CompressHostList(const std::vector<std::string>& hosts);

// The same for Slurm itself to read. Before 23.02.5 it refuses text after a bracket, as in
// "n[01-02]-ib", so such names are written one by one.
std::string HostListForSlurm(const std::vector<std::string>& hosts);

// The words of `text` between any of `separators`, which do not count inside [ ]. Stops after
// kMaxHosts + 1 words.
std::vector<absl::string_view> SplitOutsideBrackets(absl::string_view text,
                                                    absl::string_view separators);

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_HOST_LIST_H_
