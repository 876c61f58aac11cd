#ifndef RAILCHECK_CONTROLLER_STAGES_UPLINK_PLANNER_H_
#define RAILCHECK_CONTROLLER_STAGES_UPLINK_PLANNER_H_

#include <functional>
#include <map>
#include <vector>

#include "controller/model/step.h"
#include "controller/stages/leaf_pair_loader.h"
#include "controller/topology/scope.h"

namespace railcheck {

// Plans the `uplinks` pattern. Each round pairs whole leaves, one sending and one receiving, and
// picks traced labels that fill their links without overfilling any. A 1:1 fabric takes two rounds.
// Leaves of different pods stay paired for further rounds, until the tiers above them are loaded.
// Links that it cannot reach this way are left for the localiser, which finds them in doubt.
class UplinkPlanner {
 public:
  // Whom a leaf meets for the way back. The same leaf needs fewer traces; with another, a fault
  // that cannot be retested is the only part that its flows have in common.
  enum class Partner : uint8_t { kSame, kOther };

  // `sound` says whether a link may be used. Each `arrangement` pairs leaves and ports otherwise.
  // All arguments must outlive this.
  UplinkPlanner(const Fabric& fabric, const Scope& scope, PathCache& paths, const v1::Stage& stage,
                std::function<bool(LinkId)> sound, uint64_t seed, Partner partner = Partner::kSame,
                int arrangement = 0);

  // How often each two leaves, the lower id first, have been paired before.
  using Meetings = std::map<std::pair<SwitchId, SwitchId>, int>;
  void PreferNewPartners(Meetings meetings) { meetings_ = std::move(meetings); }

  // The traces of a step must be in the path cache before the next call. Its rounds need not have
  // run.
  Step Next();

 private:
  struct Match {
    SwitchId from = kNone;
    SwitchId to = kNone;
    LeafPairLoader loader;
  };

  std::vector<PortId> SoundPorts(SwitchId leaf) const;
  int Owed(SwitchId leaf, bool sending) const;
  void MatchLeaves();
  void GiveUp(const Match& match, const std::function<bool(LinkId)>& which);
  bool Lasts(const Match& match) const {
    return partner_ == Partner::kSame && fabric_.Distance(match.from, match.to) > 2;
  }
  void GiveUpOnDeadLinks();
  std::vector<FlowKey> KeysForUntracedLinks();
  Round RoundOfMatches() const;
  void Settle(const LinkLoads& loads);

  const Fabric& fabric_;
  const Scope& scope_;
  PathCache& paths_;
  const v1::Stage& stage_;
  std::function<bool(LinkId)> sound_;
  uint64_t seed_;
  Partner partner_;
  int arrangement_;
  std::vector<bool> owed_;  // By link: not yet loaded to its rate.
  std::map<SwitchId, SwitchId> last_partner_;
  Meetings meetings_;
  std::vector<Match> matches_;
  int batches_ = 0;         // Of traces, for these matches.
  bool is_traced_ = false;  // The matches have no more keys for untraced links.
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_UPLINK_PLANNER_H_
