#ifndef RAILCHECK_CONTROLLER_TOPOLOGY_SHARED_LEAVES_H_
#define RAILCHECK_CONTROLLER_TOPOLOGY_SHARED_LEAVES_H_

#include <vector>

#include "controller/topology/fabric.h"
#include "controller/topology/part_names.h"
#include "controller/topology/scope.h"

namespace railcheck {

// False only where the topology rules them out.
bool MayHaveUplinks(const v1::FabricSpec& spec);

// Which links jobs may be using. A leaf's uplinks carry only what its own hosts send and receive,
// and the links above the spines may carry anything.
class SharedLeaves {
 public:
  // `fabric` must outlive this.
  explicit SharedLeaves(const Fabric& fabric)
      : fabric_(fabric), shared_(fabric.switches().size()) {}

  void AddJob(HostId host);
  // Hashing could put a flow on any uplink of that switch, so one that is held keeps all from use.
  void AddHeldUplinkOf(absl::string_view node);

  // Whether a flow between the two ports has no link in common with a job.
  bool IsClear(PortId src, PortId dst) const;
  bool IsClearBetweenLeaves(SwitchId from, SwitchId to) const;

  // Gives each port of `spec` an island within which that holds. Where no cabling file names a
  // port's leaf, LLDP in `surveys` may.
  void MarkIslands(const Surveys& surveys, v1::FabricSpec& spec) const;

  // The uplinks that jobs may be using, and the scope's ports that can be tested only across them.
  Cables Exposed(const Scope& scope) const;

 private:
  const Fabric& fabric_;
  std::vector<bool> shared_;  // By switch.
  bool any_job_ = false;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_TOPOLOGY_SHARED_LEAVES_H_
