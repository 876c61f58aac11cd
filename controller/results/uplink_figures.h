#ifndef RAILCHECK_CONTROLLER_RESULTS_UPLINK_FIGURES_H_
#define RAILCHECK_CONTROLLER_RESULTS_UPLINK_FIGURES_H_

#include <vector>

#include "controller/diagnosis/grade.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// The most payload that each link between switches has carried at once, in flows with known paths.
class UplinkFigures {
 public:
  explicit UplinkFigures(const Fabric& fabric) : fabric_(fabric), best_bps_(fabric.link_count()) {}

  // Of one round.
  void Fold(const std::vector<Observation>& observations);

  // 0 if no flow was pinned to it.
  double BestBps(LinkId link) const { return best_bps_[link]; }

 private:
  const Fabric& fabric_;
  std::vector<float> best_bps_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_UPLINK_FIGURES_H_
