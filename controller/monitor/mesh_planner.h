#ifndef RAILCHECK_CONTROLLER_MONITOR_MESH_PLANNER_H_
#define RAILCHECK_CONTROLLER_MONITOR_MESH_PLANNER_H_

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "controller/model/round.h"
#include "controller/model/trace.h"
#include "controller/monitor/avoided_uplinks.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// A port has this many probe pairs of the basic mesh: two that it initiates, and two that it
// answers.
inline constexpr int kPairsOfAPort = 4;

// Two ports that exchange the watch's packets, each on the path of its own label.
struct ProbePair {
  FlowKey out;
  FlowKey back;

  auto Tied() const { return std::tuple(out.src, out.dst, out.label, back.label); }
  friend bool operator<(const ProbePair& a, const ProbePair& b) { return a.Tied() < b.Tied(); }
};

// Chooses the watch's probe pairs, and what to trace. Every port gets partners on other leaves;
// then probe pairs are added until three paths cross each uplink each way, not all between the same
// two leaves. That is what it takes to tell a lossy link from the others on its paths. It does no
// I/O and reads no clock.
class MeshPlanner {
 public:
  // `fabric` must outlive this.
  MeshPlanner(const Fabric& fabric, uint64_t seed);

  // By port. Pairs between ports that stay are kept.
  void SetLive(std::vector<bool> live);
  // For when the fabric's switches have been numbered anew. No trace may be under way.
  void ForgetSwitches() { paths_ = std::make_unique<PathCache>(fabric_, seed_); }
  // The port's packets take a path that its label does not choose. Returns whether that is news.
  bool Unpin(PortId port);

  // With whether each was added to the basic mesh.
  const std::map<ProbePair, bool>& probe_pairs() const { return probe_pairs_; }
  const PathCache& paths() const { return *paths_; }
  Path PathOf(const FlowKey& key) const;

  // What must be traced before the mesh is settled. Empty if it is.
  std::vector<FlowKey> NextTraces();
  // One path over each uplink, to see whether routes have changed; and a few new labels from the
  // leaves below `missing`, to see whether those links are back.
  std::vector<FlowKey> RefreshTraces(const std::set<UplinkId>& missing);
  // Takes the answers to the last of those two. Returns whether they showed anything new.
  bool Learn(const std::vector<Trace>& traces);

 private:
  using Ports = std::vector<PortId>;
  class LinkCover;

  bool CanTrace(const FlowKey& key) const;
  FlowKey NewKey(PortId src, PortId dst) { return {src, dst, FlowLabel(Mix(seed_, ++labels_))}; }
  void Add(const ProbePair& probe_pair, bool added);
  void Remove(const std::function<bool(const ProbePair&, bool added)>& which);
  void AddBasicPairs();
  PortId ChoosePartner(PortId port, const Ports& among, const std::set<PortId>& taken) const;
  std::vector<LinkCover> Cover() const;
  void AddCoveringPairs(std::vector<LinkCover>& cover);
  void AddFreshKeys(SwitchId leaf, bool from_it, int count, std::vector<FlowKey>& keys);
  std::vector<SwitchId> LeavesBelow(SwitchId node) const;
  void ForgetAround(const std::set<SwitchId>& leaves);

  const Fabric& fabric_;
  const uint64_t seed_;
  uint64_t labels_ = 0;
  std::vector<bool> live_;
  std::vector<bool> unpinned_;
  std::vector<int> load_;  // By port: its probe pairs.
  std::map<ProbePair, bool> probe_pairs_;
  std::unique_ptr<PathCache> paths_;
  const bool has_addresses_;
  // Of a refresh: its new labels, which are kept only if they cross one of the missing links.
  absl::flat_hash_set<FlowKey> scouts_;
  std::set<UplinkId> missing_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MONITOR_MESH_PLANNER_H_
