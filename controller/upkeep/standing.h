#ifndef RAILCHECK_CONTROLLER_UPKEEP_STANDING_H_
#define RAILCHECK_CONTROLLER_UPKEEP_STANDING_H_

#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "controller/fabric/fabric.h"
#include "controller/store/store.h"
#include "railcheck/v1/operator.pb.h"
#include "railcheck/v1/upkeep.pb.h"

namespace railcheck {

// The latest results of a fabric's ports and uplinks, by their ids.
struct LatestResults {
  static absl::StatusOr<LatestResults> Load(const Fabric& fabric, Store& store);

  // When it was last tested, in Unix time, or 0.
  int64_t TestedAt(PortId port) const {
    return ports[port] && ports[port]->summary.verdict() != "untested" ? ports[port]->ended : 0;
  }

  std::vector<std::optional<Store::PortResult>> ports;
  std::vector<std::optional<Store::UplinkResult>> uplinks;
};

// How the fabric stands at one moment. It is never changed, so any thread may read it.
struct Standing {
  std::shared_ptr<const LatestResults> results;
  v1::OpenFindings findings;          // Without those of parts that are excluded, or gone.
  std::vector<v1::HostHealth> hosts;  // By id.
  std::vector<SwitchId> leaves;       // By port.
};

// `leaves` may be empty: then they are those that the cabling file alone gives.
Standing StandingOf(const Fabric& fabric, std::shared_ptr<const LatestResults> results,
                    const v1::OpenFindings& findings, const v1::HostMarks& held,
                    const v1::HostMarks& drained, std::vector<SwitchId> leaves);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_UPKEEP_STANDING_H_
