#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_PORT_FIGURES_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_PORT_FIGURES_H_

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <vector>

#include "controller/diagnosis/grade.h"
#include "controller/model/finding.h"
#include "controller/model/observation.h"

namespace railcheck {

// The best that a port did in a run. Sharing a link only makes figures worse, so the best is what
// the port itself can do. Zero means not measured.
struct PortFigures {
  bool measured = false;
  bool loss_unknown = false;        // In some bandwidth probe neither end could read its counters.
  bool reordered = false;           // Adaptive routing hid the losses of some bandwidth probe.
  bool in_order = false;            // And of some it did not.
  std::array<float, 2> send_bps{};  // Writes, and reads; by the direction of the payload.
  std::array<float, 2> receive_bps{};
  float gpu_send_bps = 0;
  float gpu_receive_bps = 0;
  std::array<float, 2> latency_ns{};  // The lowest median.
  std::optional<PortSetUp> set_up;
  double sent_bytes = 0;  // The payload of all its bandwidth probes.

  float BestBothWays() const {
    return std::min(std::max(send_bps[0], send_bps[1]), std::max(receive_bps[0], receive_bps[1]));
  }
};

class PortTable {
 public:
  explicit PortTable(const Fabric& fabric)
      : fabric_(fabric), ports_(fabric.ports().size()), uplink_bps_(fabric.link_count()) {}

  // A workload's rounds show that a port works, and give it no figures.
  void Fold(const RoundResult& result, const v1::Stage& stage);

  // Of one round.
  void FoldUplinks(const std::vector<Observation>& observations);
  // The most payload that the link has carried at once, in flows that were pinned to it.
  double UplinkBps(LinkId link) const { return uplink_bps_[link]; }
  const PortFigures& of(PortId port) const { return ports_[port]; }
  const EceUse& ece() const { return ece_; }

  // Warnings for the ports whose write latency is far above the others' at the same hop count.
  std::vector<Finding> LatencyOutliers(const std::function<bool(PortId)>& include) const;

 private:
  struct Best {
    float median_ns = 0;
    int samples = 0;
    PortId partner = kNone;
  };

  const Fabric& fabric_;
  std::vector<PortFigures> ports_;
  std::vector<float> uplink_bps_;  // By link.
  std::map<int, std::vector<Best>> by_hops_;
  EceUse ece_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_PORT_FIGURES_H_
