#ifndef RAILCHECK_CONTROLLER_STAGES_GROUP_SEARCH_H_
#define RAILCHECK_CONTROLLER_STAGES_GROUP_SEARCH_H_

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "controller/model/ids.h"

namespace railcheck {

// Finds the hosts that spoil a test which only groups can run. It halves each bad group, side by
// side, and tries the last two or three hosts with partners that have passed.
class GroupSearch {
 public:
  using Hosts = std::vector<HostId>;

  // The hosts of a block share their leaves, so that pairs of them never meet.
  GroupSearch(std::map<HostId, int> blocks, std::function<bool(HostId, HostId)> can_pair)
      : blocks_(std::move(blocks)), can_pair_(std::move(can_pair)) {}

  // Groups without a host in common. A pair's first host is the one in doubt. None, once all that
  // can be known is.
  std::vector<Hosts> NextRound();
  void Note(const Hosts& hosts, bool passed);
  void Drop(HostId host) { dropped_.insert(host); }

  // Each failed twice with partners that pass.
  const std::set<HostId>& culprits() const { return culprits_; }
  // The smallest bad groups that have no culprit: those that never passed, or those that then did.
  std::vector<Hosts> Unexplained(bool passed_later) const;

 private:
  struct BadGroup {
    Hosts hosts;
    int failures = 0;
    bool passed = false;
    bool halved = false;
  };

  bool IsSmallest(size_t index) const;
  bool IsExplained(const BadGroup& group) const;
  Hosts Present(const Hosts& hosts) const;
  std::vector<Hosts> Halves(const Hosts& hosts) const;
  std::set<HostId> Suspects() const;
  void PairUp(const std::set<HostId>& suspects);
  void Repeat();
  bool IsFree(const Hosts& hosts) const;
  void Take(const Hosts& hosts);

  const std::map<HostId, int> blocks_;
  const std::function<bool(HostId, HostId)> can_pair_;
  std::vector<BadGroup> bad_;  // In the order in which they first failed.
  std::set<HostId> good_;
  std::set<HostId> dropped_;
  std::set<HostId> culprits_;
  std::map<HostId, Hosts> failed_with_;   // The good partners of each suspect.
  std::map<HostId, int> small_failures_;  // In groups that are too small to halve.
  int rounds_ = 0;

  // Of the round that was given last.
  std::vector<Hosts> round_;
  std::set<HostId> taken_;
  std::set<Hosts> with_good_partners_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_GROUP_SEARCH_H_
