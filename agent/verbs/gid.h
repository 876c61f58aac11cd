#ifndef RAILCHECK_AGENT_VERBS_GID_H_
#define RAILCHECK_AGENT_VERBS_GID_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace railcheck::agent {

inline constexpr size_t kGidBytes = 16;

struct GidEntry {
  uint32_t index = 0;
  std::string address;  // kGidBytes long.
  bool roce_v2 = false;
  bool vlan = false;
  uint32_t ifindex = 0;
};

struct GidPolicy {
  std::optional<uint32_t> forced_index;
  bool allow_link_local = false;
};

// Positions in the two lists given to ChooseGids.
struct GidPair {
  size_t local = 0;
  size_t remote = 0;
};

bool IsIpv4(absl::string_view address);
std::string FormatGid(absl::string_view address);

// The entries of `table` that a RoCEv2 connection may use, best first, and never none.
absl::StatusOr<std::vector<GidEntry>> UsableGids(const std::vector<GidEntry>& table,
                                                 const GidPolicy& policy);

// Picks two addresses of one family and scope: routable before link-local, IPv4 before IPv6, then
// the longest common prefix. Swapping the lists swaps the answer, so both ends agree unasked.
absl::StatusOr<GidPair> ChooseGids(const std::vector<GidEntry>& local,
                                   const std::vector<GidEntry>& remote);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_VERBS_GID_H_
