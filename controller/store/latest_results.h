#ifndef RAILCHECK_CONTROLLER_STORE_LATEST_RESULTS_H_
#define RAILCHECK_CONTROLLER_STORE_LATEST_RESULTS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "controller/store/store.h"
#include "controller/topology/fabric.h"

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

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STORE_LATEST_RESULTS_H_
