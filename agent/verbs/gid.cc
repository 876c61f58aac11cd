#include "agent/verbs/gid.h"

#include <arpa/inet.h>

#include <algorithm>
#include <bit>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/verbs/problem.h"

namespace railcheck::agent {
namespace {

constexpr absl::string_view kIpv4Prefix("\0\0\0\0\0\0\0\0\0\0\xff\xff", 12);

bool IsLinkLocal(absl::string_view address) {
  if (IsIpv4(address)) return absl::StartsWith(address.substr(kIpv4Prefix.size()), "\xa9\xfe");
  return address[0] == '\xfe' && (address[1] & 0xc0) == 0x80;
}

// Drivers show an unused slot as zeros, or as a bare fe80::.
bool IsEmpty(absl::string_view address) {
  if (absl::StartsWith(address, "\xfe\x80")) address.remove_prefix(2);
  return address.find_first_not_of('\0') == absl::string_view::npos;
}

// Lower is better.
int Rank(absl::string_view address) { return 2 * IsLinkLocal(address) + !IsIpv4(address); }

int CommonPrefixBits(absl::string_view a, absl::string_view b) {
  for (size_t i = 0; i < kGidBytes; ++i) {
    if (a[i] != b[i]) return 8 * i + std::countl_zero(static_cast<uint8_t>(a[i] ^ b[i]));
  }
  return 8 * kGidBytes;
}

// Lower is better. No term depends on which end is which.
auto PairCost(const GidEntry& a, const GidEntry& b) {
  return std::make_tuple(Rank(a.address), -CommonPrefixBits(a.address, b.address), a.vlan != b.vlan,
                         a.vlan && b.vlan, std::min(a.address, b.address),
                         std::max(a.address, b.address));
}

std::string FormatGids(const std::vector<GidEntry>& gids) {
  return absl::StrJoin(gids, ", ", [](std::string* out, const GidEntry& gid) {
    out->append(FormatGid(gid.address));
  });
}

absl::StatusOr<std::vector<GidEntry>> ForcedGid(const std::vector<GidEntry>& table, uint32_t index,
                                                bool allow_link_local) {
  const auto gid = std::find_if(table.begin(), table.end(),
                                [&](const GidEntry& entry) { return entry.index == index; });
  std::string fault;
  if (gid == table.end() || IsEmpty(gid->address)) {
    fault = "an empty slot of the GID table";
  } else if (!gid->roce_v2) {
    fault = absl::StrCat("GID ", FormatGid(gid->address), ", which is RoCE v1");
  } else if (IsLinkLocal(gid->address) && !allow_link_local) {
    fault = absl::StrCat("GID ", FormatGid(gid->address),
                         ", which is link-local and cannot cross a router");
  } else {
    return std::vector<GidEntry>{*gid};
  }
  return Failure(v1::OUTCOME_BAD_GID_INDEX,
                 absl::StrCat("gid_index ", index, " is ", fault, "; set gid_index to auto"));
}

}  // namespace

bool IsIpv4(absl::string_view address) { return absl::StartsWith(address, kIpv4Prefix); }

std::string FormatGid(absl::string_view address) {
  char text[INET6_ADDRSTRLEN] = {};
  if (IsIpv4(address)) {
    inet_ntop(AF_INET, address.data() + kIpv4Prefix.size(), text, sizeof(text));
  } else {
    inet_ntop(AF_INET6, address.data(), text, sizeof(text));
  }
  return text;
}

absl::StatusOr<std::vector<GidEntry>> UsableGids(const std::vector<GidEntry>& table,
                                                 const GidPolicy& policy) {
  if (policy.forced_index) return ForcedGid(table, *policy.forced_index, policy.allow_link_local);
  std::vector<GidEntry> usable;
  std::vector<GidEntry> link_local;
  for (const GidEntry& gid : table) {
    if (!gid.roce_v2 || IsEmpty(gid.address)) continue;
    (IsLinkLocal(gid.address) && !policy.allow_link_local ? link_local : usable).push_back(gid);
  }
  if (usable.empty()) {
    const std::string has = link_local.empty()
                                ? "no RoCEv2 address"
                                : absl::StrCat("only link-local ", FormatGids(link_local));
    return Failure(v1::OUTCOME_NO_GID, absl::StrCat("no routable GID: the port has ", has,
                                                    "; give its netdev an IP address"));
  }
  std::stable_sort(usable.begin(), usable.end(), [](const GidEntry& a, const GidEntry& b) {
    return Rank(a.address) < Rank(b.address);
  });
  return usable;
}

absl::StatusOr<GidPair> ChooseGids(const std::vector<GidEntry>& local,
                                   const std::vector<GidEntry>& remote) {
  std::optional<GidPair> best;
  for (size_t l = 0; l < local.size(); ++l) {
    for (size_t r = 0; r < remote.size(); ++r) {
      if (Rank(local[l].address) != Rank(remote[r].address)) continue;
      if (!best ||
          PairCost(local[l], remote[r]) < PairCost(local[best->local], remote[best->remote])) {
        best = GidPair{l, r};
      }
    }
  }
  if (best) return *best;
  return Failure(v1::OUTCOME_NO_GID,
                 absl::StrCat("no GID in the peer's address family: this port has ",
                              FormatGids(local), " and the peer ", FormatGids(remote),
                              "; give both an IPv4 address, or both an IPv6 address"));
}

}  // namespace railcheck::agent
