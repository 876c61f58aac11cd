#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_ROUTING_EXPERIMENTS_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_ROUTING_EXPERIMENTS_H_

#include <optional>
#include <set>
#include <vector>

#include "controller/model/measurement.h"
#include "controller/model/schedule.h"
#include "controller/paths/path_cache.h"

namespace railcheck {

// Finds out whether flows keep to the paths that their traces take. A fault only lowers rates and
// loses packets, so none can make a hashed fabric look adaptive.
class RoutingExperiments {
 public:
  using Leaves = std::set<std::string>;  // By name, since learned links renumber the switches.

  // Pairs the leaves of `ports`, which all work. `fabric` is used only here.
  RoutingExperiments(const Fabric& fabric, const std::vector<PortId>& ports, uint64_t seed);

  bool empty() const { return samples_.empty(); }
  size_t leaf_count() const { return samples_.size(); }
  // The attempts that it takes to load every leaf, since an odd one may need another's receivers.
  int turns() const;
  Pairs pairs() const;

  // A few labels of those pairs. With `variant` 1 they name other queue pairs.
  std::vector<FlowKey> KeysToRepeat(const Fabric& fabric, int variant) const;
  // Fewer, from all over the fabric, to find how switches answer.
  std::vector<FlowKey> KeysToScout(const Fabric& fabric) const;
  // The leaves from which the same keys, or their variants, took other paths the second time. None,
  // if a change of routes could account for them.
  static Leaves Differing(const Fabric& fabric, const std::vector<Trace>& first,
                          const std::vector<Trace>& second);
  // How many hops answered, in each plane where no trace was answered at its last.
  static HopsByPlane AnsweringHops(const Fabric& fabric, const std::vector<Trace>& traces);
  // So many of `keys` from each plane, evenly spaced.
  static std::vector<FlowKey> Scouts(const Fabric& fabric, const std::vector<FlowKey>& keys,
                                     size_t count);
  // Whether answers come from ports by which the traces cannot have arrived.
  static bool AnswerFromExit(const Fabric& fabric, const std::vector<Trace>& traces);

  // Enough labels that each sample's flows probably have a link in common.
  std::vector<FlowKey> KeysToPin(const Fabric& fabric, PathCache& paths) const;
  // Puts each sample's flows on one link, which they could overfill; where none is known, anywhere.
  // Each attempt takes another link. With `apart`, the same pairs take different ones.
  Round Load(const Fabric& fabric, const PathCache& paths, const std::vector<Trace>& traces,
             int attempt, bool apart) const;
  // What those rounds show. Only both together show that flows are hashed, since faults and slow
  // ports can also keep flows to one link's rate.
  static v1::Routing::Balancing BalancingOf(const Fabric& fabric, const v1::ProbeSettings& settings,
                                            const RoundResult& together,
                                            const RoundResult& apart = {});
  // The leaves whose flows overfilled a link, or else were reordered.
  static Leaves Adaptive(const Fabric& fabric, const v1::ProbeSettings& settings,
                         const RoundResult& together);
  // Those whose flows carried just one link's rate together, and more apart.
  static Leaves Hashing(const Fabric& fabric, const v1::ProbeSettings& settings,
                        const RoundResult& together, const RoundResult& apart);

  // About how long they all take, on the fabric of these uplinks.
  static double Seconds(const Fabric& fabric, const v1::Stage& stage,
                        const std::vector<UplinkId>& uplinks);

 private:
  void AddSample(const Fabric& fabric, const std::vector<PortId>& senders,
                 std::vector<PortId> receivers);

  uint64_t seed_;
  std::vector<Pairs> samples_;  // Each from one leaf to another.
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_ROUTING_EXPERIMENTS_H_
