#ifndef RAILCHECK_CONTROLLER_STAGES_LEAF_PAIR_LOADER_H_
#define RAILCHECK_CONTROLLER_STAGES_LEAF_PAIR_LOADER_H_

#include <functional>
#include <utility>
#include <vector>

#include "controller/model/schedule.h"
#include "controller/paths/path_cache.h"

namespace railcheck {

using LinkLoads = std::vector<double>;  // By link: the wire rate offered to it in one round.

// Fills the uplinks between two leaves for one round. Each port pair carries one flow, and the
// flow's label chooses its links, so this is a matching of pairs to links among the traced labels.
// Where labels do not pin paths, it spreads flows over the two groups of uplinks instead.
class LeafPairLoader {
 public:
  struct Load {
    Connection connection;
    double offered_bps = 0;
  };

  // `shift` moves each port on to another partner.
  LeafPairLoader(const Fabric& fabric, PathCache& paths, const std::vector<PortId>& senders,
                 const std::vector<PortId>& receivers, std::function<bool(LinkId)> sound,
                 int shift);

  // Places flows on the `owed` links, and adds them to `loads`. Returns false if more traced labels
  // could place more.
  bool Place(const std::vector<bool>& owed, LinkLoads& loads);

  // Adds keys to trace: the first ones in both directions, and more in those that are asked for,
  // unless it has tried enough.
  void Explore(bool forth, bool back, std::vector<FlowKey>& keys);

  int flows_per_link() const { return flows_per_link_; }

  // These describe the last placement.
  bool CanLoad(LinkId link) const { return !Crossing(link).empty(); }
  bool CanLoadAny(const std::vector<bool>& owed) const;
  std::vector<Load> Flows(uint64_t seed) const;

 private:
  struct Candidate {
    int pair = 0;
    Connection connection;
    Path uplinks;
  };
  struct Placed {
    int candidate = kNone;
    LinkId target = kNone;
  };

  using Use = std::pair<LinkId, int>;  // A link, and a candidate that crosses it.

  absl::Span<const Use> Crossing(LinkId link) const;
  bool IsPinned() const;
  bool IsSound(const Path& path) const;
  void CollectCandidates();
  std::vector<LinkId> Targets(const std::vector<bool>& owed, bool sending) const;
  void Fill(LinkId target, const std::vector<bool>& owed, LinkLoads& loads);
  bool Augment(LinkId target, const std::vector<bool>& owed, LinkLoads& loads,
               std::vector<bool>& moved);
  int SoleBlocker(const Candidate& candidate, const LinkLoads& loads) const;
  void Set(int pair, Placed placed, LinkLoads& loads);

  const Fabric* fabric_;
  PathCache* paths_;
  std::function<bool(LinkId)> sound_;
  SwitchId from_;
  SwitchId to_;
  Pairs pairs_;
  int flows_per_link_ = 1;
  double offered_bps_ = 0;
  std::vector<Candidate> candidates_;
  std::vector<Use> uses_;  // Sorted.
  bool knows_candidates_ = false;
  std::vector<Placed> placed_;  // By pair.
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_LEAF_PAIR_LOADER_H_
