#ifndef RAILCHECK_CONTROLLER_STAGES_FULL_LOAD_H_
#define RAILCHECK_CONTROLLER_STAGES_FULL_LOAD_H_

#include <functional>
#include <vector>

#include "controller/diagnosis/route_finder.h"
#include "controller/stages/uplink_planner.h"
#include "controller/stages/workload.h"

namespace railcheck {

// Finds flows that between them fill every port and uplink in both directions, as far as shared
// PCIe links allow.
class FullLoad {
 public:
  struct Load {
    Connection connection;
    Flow flow;  // A write, without its connection's index.
  };
  // Flows that can run at once. Only those marked as shared can get in each other's way.
  using Shift = std::vector<Load>;

  // Each `arrangement` puts ports and links together in another way. The context's references must
  // outlive this.
  explicit FullLoad(const WorkloadContext& context, int arrangement = 0);

  // The keys that must be traced before the next call. With none, the shifts are ready.
  std::vector<FlowKey> Plan();

  // A 1:1 fabric needs one.
  const std::vector<Shift>& shifts() const { return shifts_; }

  // The sound uplinks that no flow is known or likely to cross, in one direction or both.
  int MissedUplinks() const;

 private:
  std::vector<LinkId> MissedLinks() const;
  std::vector<FlowKey> CoverMissedLinks();
  void Merge(Shift more);
  void AddHops(const Pairs& hops);
  std::vector<PortId> PortsBelow(double share) const;
  bool HasDuePortBelow(double share) const;

  const Fabric& fabric_;
  const Scope& scope_;
  const PathCache& paths_;
  const std::function<bool(LinkId)> sound_;
  const bool gpu_memory_;
  const uint64_t seed_;
  UplinkPlanner uplinks_;
  RouteFinder finder_;
  std::vector<Shift> shifts_;
  bool ready_ = false;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_FULL_LOAD_H_
