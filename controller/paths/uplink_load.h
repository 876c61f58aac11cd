#ifndef RAILCHECK_CONTROLLER_PATHS_UPLINK_LOAD_H_
#define RAILCHECK_CONTROLLER_PATHS_UPLINK_LOAD_H_

#include <cstdint>
#include <vector>

#include "controller/model/schedule.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// What pairs whose paths are not traced ask of the uplinks.

// Deals the pairs into turns, in each of which they fill about `share` of the uplinks of any leaf
// or pod. Returns each one's turn, from 0.
std::vector<int> ThinnedTurns(const Fabric& fabric, const Pairs& pairs, double share);

// The most pairs that leave any one leaf, or enter it.
int MostAtALeaf(const Fabric& fabric, const Pairs& pairs);

// The wire rate that the pairs carry in all if they run at once: each on one hashed path, or each
// spread evenly over all. It counts only the collisions at the busier of a pair's leaves, and so
// errs high.
enum class Hashing : uint8_t { kOnePath, kEven };
double CrowdedBps(const Fabric& fabric, const Pairs& pairs, Hashing hashing);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_PATHS_UPLINK_LOAD_H_
