#ifndef RAILCHECK_CONTROLLER_STAGES_PATTERNS_H_
#define RAILCHECK_CONTROLLER_STAGES_PATTERNS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "controller/model/probe.h"
#include "controller/model/schedule.h"
#include "controller/topology/scope.h"

namespace railcheck {

struct PatternInfo {
  v1::Pattern pattern;
  ProbeSet default_probes;  // A workload's are those with which it checks a pair.
  // Null for `uplinks`, whose pairs depend on the paths that tracing finds, and for workloads.
  Schedule (*schedule)(const Fabric&, const std::vector<PortId>&) = nullptr;
  // Whether it is about ports, and picks other partners when one cannot take part. A matrix is
  // about pairs, and reports those that it missed.
  bool about_ports = false;
};

const PatternInfo& InfoOf(v1::Pattern pattern);

// With the fabric file's settings and limits.
v1::Stage DefaultStage(const v1::FabricSpec& spec, v1::Pattern pattern);

ProbeSet ProbesOf(const v1::Stage& stage);

// The stage's rounds, less the pairs that involve none of the scope's subjects.
Schedule ScheduleStage(const Fabric& fabric, const Scope& scope, const v1::Stage& stage,
                       const std::function<bool(PortId)>& usable);

// The profile of that name, from the fabric file or built in.
absl::StatusOr<v1::Profile> FindProfile(const v1::FabricSpec& spec, const std::string& name);

std::vector<std::string> ProfileNames(const v1::FabricSpec& spec);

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

#endif  // RAILCHECK_CONTROLLER_STAGES_PATTERNS_H_
