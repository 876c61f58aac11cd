#include "controller/stages/group_search.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

namespace railcheck {
namespace {

constexpr size_t kTooFewToHalve = 3;
constexpr int kMostSearchRounds = 48;
constexpr int kMostBadPairings = 4;

bool HasAll(const GroupSearch::Hosts& whole, const GroupSearch::Hosts& part) {
  return std::ranges::all_of(part,
                             [&](HostId host) { return std::ranges::count(whole, host) > 0; });
}

}  // namespace

void GroupSearch::Note(const Hosts& hosts, bool passed) {
  if (passed) good_.insert(hosts.begin(), hosts.end());
  if (with_good_partners_.contains(hosts)) {
    if (passed) return;
    Hosts& partners = failed_with_[hosts[0]];
    partners.push_back(hosts[1]);
    if (partners.size() == 2) culprits_.insert(hosts[0]);
    return;
  }
  auto known = std::ranges::find(bad_, hosts, &BadGroup::hosts);
  if (known == bad_.end() && passed) return;
  if (known == bad_.end()) known = bad_.insert(known, {hosts});
  known->passed = passed;
  if (passed) return;
  ++known->failures;
  for (const HostId host : hosts) small_failures_[host] += hosts.size() <= kTooFewToHalve ? 1 : 0;
}

bool GroupSearch::IsSmallest(size_t index) const {
  const Hosts& hosts = bad_[index].hosts;
  return std::none_of(bad_.begin() + static_cast<std::ptrdiff_t>(index) + 1, bad_.end(),
                      [&](const BadGroup& later) {
                        return later.hosts.size() < hosts.size() && HasAll(hosts, later.hosts);
                      });
}

bool GroupSearch::IsExplained(const BadGroup& group) const {
  return std::ranges::any_of(group.hosts, [&](HostId host) {
    return culprits_.contains(host) || dropped_.contains(host);
  });
}

GroupSearch::Hosts GroupSearch::Present(const Hosts& hosts) const {
  Hosts present = hosts;
  std::erase_if(present, [&](HostId host) { return dropped_.contains(host); });
  return present;
}

// Between two blocks if it can, so that what is left at last may be the links between them.
std::vector<GroupSearch::Hosts> GroupSearch::Halves(const Hosts& hosts) const {
  const std::ptrdiff_t size = std::ssize(hosts);
  const auto rank = [&](std::ptrdiff_t at) {
    return std::pair(blocks_.at(hosts[at - 1]) == blocks_.at(hosts[at]), std::abs(2 * at - size));
  };
  std::ptrdiff_t best = size / 2;
  for (std::ptrdiff_t at = 2; at <= size - 2; ++at) {
    if (rank(at) < rank(best)) best = at;
  }
  return {{hosts.begin(), hosts.begin() + best}, {hosts.begin() + best, hosts.end()}};
}

std::set<HostId> GroupSearch::Suspects() const {
  std::set<HostId> suspects;
  for (const BadGroup& group : bad_) {
    const Hosts present = Present(group.hosts);
    for (const HostId host : present) {
      if (present.size() <= kTooFewToHalve && !good_.contains(host) && !culprits_.contains(host))
        suspects.insert(host);
    }
  }
  return suspects;
}

bool GroupSearch::IsFree(const Hosts& hosts) const {
  return std::ranges::none_of(hosts, [&](HostId host) { return taken_.contains(host); });
}

void GroupSearch::Take(const Hosts& hosts) {
  taken_.insert(hosts.begin(), hosts.end());
  round_.push_back(hosts);
}

// Where no host of a large block has passed, its leaves may be at fault. So its hosts try each
// other, and no outsider.
void GroupSearch::PairUp(const std::set<HostId>& suspects) {
  std::map<int, size_t> sizes;
  std::set<int> with_good_hosts;
  for (const auto& [host, block] : blocks_) {
    ++sizes[block];
    if (good_.contains(host) && !dropped_.contains(host)) with_good_hosts.insert(block);
  }
  std::set<int> crossed;  // Blocks whose uplinks this round uses.
  for (const HostId suspect : suspects) {
    const int block = blocks_.at(suspect);
    const bool may_leave = sizes[block] <= kTooFewToHalve && !crossed.contains(block);
    std::optional<std::tuple<bool, bool, bool, HostId>> best;
    for (const auto& [host, its_block] : blocks_) {
      const bool is_good = good_.contains(host) && !dropped_.contains(host);
      const bool is_new = suspects.contains(host) && host != suspect &&
                          !with_good_hosts.contains(block) &&
                          small_failures_[suspect] < kMostBadPairings &&
                          std::ranges::none_of(bad_, [&](const BadGroup& group) {
                            return group.hosts.size() == 2 && HasAll(group.hosts, {host, suspect});
                          });
      if (!(is_good || is_new) || !IsFree({suspect, host}) ||
          (its_block != block && (!may_leave || crossed.contains(its_block))))
        continue;
      const std::tuple rank(!is_good, its_block != block,
                            std::ranges::count(failed_with_[suspect], host) > 0, host);
      if ((!best || rank < *best) && can_pair_(suspect, host)) best = rank;
    }
    if (!best) continue;
    const HostId partner = std::get<3>(*best);
    if (blocks_.at(partner) != block) crossed.insert({block, blocks_.at(partner)});
    if (good_.contains(partner)) with_good_partners_.insert({suspect, partner});
    Take({suspect, partner});
  }
}

// A group that no host explains must fail twice.
void GroupSearch::Repeat() {
  for (size_t i = 0; i < bad_.size(); ++i) {
    const BadGroup& group = bad_[i];
    const bool is_certain =
        group.failures > 1 || std::ranges::all_of(group.hosts, [&](HostId host) {
          return !good_.contains(host) && small_failures_[host] > 1;
        });
    if (!is_certain && !group.passed && !IsExplained(group) && IsFree(group.hosts) && IsSmallest(i))
      Take(group.hosts);
  }
}

std::vector<GroupSearch::Hosts> GroupSearch::NextRound() {
  taken_.clear();
  with_good_partners_.clear();
  if (rounds_ == kMostSearchRounds) return {};
  for (BadGroup& group : bad_) {
    const Hosts present = Present(group.hosts);
    if (present.size() <= kTooFewToHalve || group.halved || !IsFree(present)) continue;
    group.halved = true;
    for (const Hosts& half : Halves(present)) Take(half);
  }
  PairUp(Suspects());
  if (round_.empty()) Repeat();
  rounds_ += round_.empty() ? 0 : 1;
  return std::exchange(round_, {});
}

std::vector<GroupSearch::Hosts> GroupSearch::Unexplained(bool passed_later) const {
  std::vector<Hosts> groups;
  for (size_t i = 0; i < bad_.size(); ++i) {
    if (bad_[i].passed == passed_later && !IsExplained(bad_[i]) && IsSmallest(i))
      groups.push_back(bad_[i].hosts);
  }
  return groups;
}

}  // namespace railcheck
