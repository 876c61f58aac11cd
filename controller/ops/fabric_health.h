#ifndef RAILCHECK_CONTROLLER_OPS_FABRIC_HEALTH_H_
#define RAILCHECK_CONTROLLER_OPS_FABRIC_HEALTH_H_

#include <memory>
#include <set>
#include <vector>

#include "controller/exec/host_reservations.h"
#include "controller/monitor/watch_view.h"
#include "controller/store/latest_results.h"
#include "controller/topology/fabric.h"
#include "railcheck/v1/operator.pb.h"
#include "railcheck/v1/upkeep.pb.h"

namespace railcheck {

// How the fabric stands at one moment. It is never changed, so any thread may read it.
struct FabricHealth {
  // Why a host is critical.
  struct Cause {
    int finding = kNone;  // Among the host's; a run's before the watch's.
    int harm = 0;         // How much of its network it has lost, in tenths of a port.
    bool is_own = false;  // The fault is the host's or a port's, and no switch's.
  };

  std::shared_ptr<const LatestResults> results;
  v1::OpenFindings findings;          // Without those of parts that are held, excluded, or gone.
  v1::OpenFindings silenced;          // Those of parts that are held.
  std::vector<v1::HostHealth> hosts;  // By id. They do have the findings of held parts.
  std::vector<SwitchId> leaves;       // By port.
  std::vector<Cause> causes;          // By host.
  std::set<Part> held;                // Ports, uplinks and switches.
};

// `watch` is null if there is none, or it has no view yet.
FabricHealth HealthOf(const Fabric& fabric, std::shared_ptr<const LatestResults> results,
                      const v1::OpenFindings& findings, const HostReservations& reservations,
                      const v1::HostMarks& drained, const WatchView* watch);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_OPS_FABRIC_HEALTH_H_
