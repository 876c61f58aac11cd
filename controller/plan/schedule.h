#ifndef RAILCHECK_CONTROLLER_PLAN_SCHEDULE_H_
#define RAILCHECK_CONTROLLER_PLAN_SCHEDULE_H_

#include <functional>
#include <utility>
#include <vector>

#include "controller/fabric/fabric.h"

namespace railcheck {

using PortPair = std::pair<PortId, PortId>;  // The initiator, and the target.
using Pairs = std::vector<PortPair>;

// Which pairs probe in which round. In a round no port initiates twice or is a target twice. A
// round may be empty. Rounds are made when they are asked for, as a large matrix has millions of
// pairs; the fabric must outlive the schedule.
struct Schedule {
  int rounds = 0;
  std::function<Pairs(int round)> pairs;

  static Schedule Of(std::vector<Pairs> list) {
    const int count = list.size();
    return {count, [list = std::move(list)](int round) { return list[round]; }};
  }
};

// Each takes the ports to schedule, in rising order.

// Every port against two partners, leaf-mates first, in both directions. A port is in one pair a
// round.
Schedule LineRateSchedule(const Fabric& fabric, const std::vector<PortId>& ports);

// Every ordered pair within each rail, once. Rails run side by side.
Schedule PerRailSchedule(const Fabric& fabric, const std::vector<PortId>& ports);

// Every ordered pair of ports on different hosts that can reach each other, once.
Schedule AllPairsSchedule(const Fabric& fabric, const std::vector<PortId>& ports);

// From each port, one pair to every other rail of its plane, on another host.
Schedule CrossRailSchedule(const Fabric& fabric, const std::vector<PortId>& ports);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_PLAN_SCHEDULE_H_
