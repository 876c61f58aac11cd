#ifndef RAILCHECK_CONTROLLER_PATHS_ROUND_BUILDER_H_
#define RAILCHECK_CONTROLLER_PATHS_ROUND_BUILDER_H_

#include <cstdint>
#include <vector>

#include "controller/model/round.h"
#include "controller/model/schedule.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// Enough queue pairs that hashing is all but sure to load every one of a few members or uplinks.
inline constexpr int kSpreadQueuePairs = 16;
// A connection with labels drawn from `seed`. With a bond at either end it is spread.
Connection Connect(const Fabric& fabric, PortId src, PortId dst, uint64_t seed);

// The most that one flow on the connection should reach. Unless it is spread, it keeps to one
// member of a bond and to one uplink.
double RouteRate(const Fabric& fabric, const Connection& connection);

// Whether the connection's ports could send faster than `offered_bps`, and must be held back.
bool NeedsPacing(const Fabric& fabric, const Connection& connection, double offered_bps);

// Puts the flows of `round` into turns, in the order of kProbes. A bandwidth probe takes one turn,
// or one for each `turn` that its flows come with.
// A latency probe takes as many as it needs to have each port in one flow at a time, and at most
// `max_parallel_latency` flows in a turn unless that is 0.
void AssignTurns(int max_parallel_latency, Round& round);

// What keeps the flows of a round from slowing each other, without knowing their paths.
struct Thinning {
  double share = 0;  // Of a leaf's or a pod's uplinks, that one turn fills. 0: all send at once.
  int labels = 0;    // A flow that may meet another is spread over so many. 0: it keeps one path.
};

// A round in which each pair runs each probe, on whatever path it is hashed to. Ports whose
// PCIe link cannot carry them all are loaded in different turns.
Round ScreeningRound(const Fabric& fabric, const Pairs& pairs, ProbeSet probes,
                     const v1::ProbeSettings& settings, uint64_t seed, Thinning thinning = {});

// The round, from 0, that each pair gets if no port is to initiate twice in one, or be a target
// twice. It is first fit, so pairs in a schedule's order never take more rounds than it did.
std::vector<int> FirstFreeRounds(const Fabric& fabric, const Pairs& pairs);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_PATHS_ROUND_BUILDER_H_
