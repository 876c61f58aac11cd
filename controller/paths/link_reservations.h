#ifndef RAILCHECK_CONTROLLER_PATHS_LINK_RESERVATIONS_H_
#define RAILCHECK_CONTROLLER_PATHS_LINK_RESERVATIONS_H_

#include <vector>

#include "controller/model/observation.h"
#include "controller/model/round.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// Keeps the experiments of one round out of each other's way. An experiment owns its two ports and
// the links that carry its payload. Acknowledgements may share a link with each other, but not
// with another's payload: behind a queue they would slow their flow down.
class LinkReservations {
 public:
  explicit LinkReservations(const Fabric& fabric)
      : fabric_(fabric),
        owner_(fabric.link_count() + fabric.shared_pcie().size(), kNone),
        visitor_(owner_) {}

  // Without `loads` the route carries only a latency probe, which needs its ports and no more.
  bool IsFree(const Route& route, int experiment, bool loads = true) const;
  void Claim(const Route& route, int experiment, bool loads = true);

 private:
  static constexpr int kSeveral = -2;

  // Calls `use(link, owned)` for all that the route touches, until that returns false.
  template <typename Use>
  bool ForEachUse(const Route& route, bool loads, Use use) const;

  const Fabric& fabric_;
  std::vector<int> owner_;  // By link, and then by shared PCIe link.
  std::vector<int> visitor_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_PATHS_LINK_RESERVATIONS_H_
