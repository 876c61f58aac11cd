#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_LOCALISER_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_LOCALISER_H_

#include <functional>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "controller/model/observation.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// Names the parts that account for bad results, for runs, workloads and the watch alike.

// The parts that one flow depends on, each with whether it is used upward, away from the hosts.
using Trail = std::vector<std::pair<Part, bool>>;

// A path's cables, and the hosts and switches that they join.
Trail TrailOf(const Fabric& fabric, const Path& path);

struct Culprit {
  std::vector<Part> suspects;  // Several, where the flows cannot tell them apart.
  std::vector<int> cases;      // Indexes into the bad trails.
};

// For each part, the bad results that it could have caused.
using Candidates = std::map<Part, std::set<int>>;

// The narrowest part that accounts for the most, with those like it that account for the same.
// `candidates` must not be empty.
Culprit Likeliest(const Candidates& candidates);

// Few parts that between them lie on every bad trail and on no good one, the widest first. Where
// good trails clear all of a bad one, its own parts are tried as if they had not.
std::vector<Culprit> Localise(const std::vector<Trail>& bad, const std::vector<Trail>& good);

// The same for observations, each of which depends on all of its route. `cases` are indexes into
// them.
std::vector<Culprit> Localise(const Fabric& fabric, const std::vector<Observation>& observations);

// The sum of the observations of one path, or of several that lost nothing.
struct PathLoss {
  Path path;
  double packets = 0;
  double lost = 0;
  int paths = 1;
};

struct LossCulprit : Culprit {
  double packets = 0;  // Also of its paths that lost none.
  double lost = 0;
};

// A path that has lost nothing so far clears nothing, and one loss may be a stray. So cables are
// weighed by how likely they make the losses, and all that come near the likeliest are suspects.
// `enough` says whether the losses of some paths could make a finding. A sound fabric loses at most
// `stray_rate` of its packets.
std::vector<LossCulprit> LocaliseLoss(
    const Fabric& fabric, const std::vector<PathLoss>& paths, double stray_rate,
    const std::function<bool(const std::vector<int>& cases)>& enough);

std::vector<Part> AllSuspects(const std::vector<Culprit>& culprits);

// The ports among `parts`, and those of the hosts among them.
std::vector<PortId> PortsAmong(const Fabric& fabric, const std::vector<Part>& parts);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_LOCALISER_H_
