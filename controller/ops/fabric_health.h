#ifndef RAILCHECK_CONTROLLER_OPS_FABRIC_HEALTH_H_
#define RAILCHECK_CONTROLLER_OPS_FABRIC_HEALTH_H_

#include <memory>
#include <vector>

#include "controller/store/latest_results.h"
#include "controller/topology/fabric.h"
#include "railcheck/v1/operator.pb.h"
#include "railcheck/v1/upkeep.pb.h"

namespace railcheck {

// How the fabric stands at one moment. It is never changed, so any thread may read it.
struct FabricHealth {
  std::shared_ptr<const LatestResults> results;
  v1::OpenFindings findings;          // Without those of parts that are excluded, or gone.
  std::vector<v1::HostHealth> hosts;  // By id.
  std::vector<SwitchId> leaves;       // By port.
};

// A failure whose suspects are all the host or its ports, a run's before the watch's. Or null.
const v1::OpenFinding* OwnFault(const Fabric& fabric, HostId host, const v1::HostHealth& health);

// `leaves` may be empty: then they are those that the cabling file alone gives.
FabricHealth HealthOf(const Fabric& fabric, std::shared_ptr<const LatestResults> results,
                      const v1::OpenFindings& findings, const v1::HostMarks& held,
                      const v1::HostMarks& drained, std::vector<SwitchId> leaves);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_OPS_FABRIC_HEALTH_H_
