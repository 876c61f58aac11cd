#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_LOCALISER_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_LOCALISER_H_

#include <set>
#include <utility>
#include <vector>

#include "controller/topology/fabric.h"

namespace railcheck {

// Localisation without retests, for what cannot be repeated: a dip, an outage, a leak.

// The parts that one flow depends on, each with whether it is used upward, away from the hosts.
using Trail = std::vector<std::pair<Part, bool>>;

// A path's cables, and the hosts and switches that they join.
Trail TrailOf(const Fabric& fabric, const Path& path);

struct Culprit {
  std::vector<Part> suspects;  // Several, where the flows cannot tell them apart.
  std::vector<int> cases;      // Indexes into the bad trails.
};

// Few parts that between them lie on every bad trail and on no good one, the widest first. Where
// good trails clear all of a bad one, its own parts are tried as if they had not.
std::vector<Culprit> Localise(const std::vector<Trail>& bad, const std::vector<Trail>& good);

std::vector<Part> AllSuspects(const std::vector<Culprit>& culprits);

// The ports among `parts`, and those of the hosts among them.
std::vector<PortId> PortsAmong(const Fabric& fabric, const std::vector<Part>& parts);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_LOCALISER_H_
