#ifndef RAILCHECK_CONTROLLER_EXEC_ORDERS_H_
#define RAILCHECK_CONTROLLER_EXEC_ORDERS_H_

#include <cstdint>
#include <vector>

#include "absl/time/time.h"
#include "controller/model/round.h"
#include "controller/topology/fabric.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck {

// How a round is put to the agents.

// The stage, with what a workload's round changes in its settings.
v1::Stage StageOfRound(v1::Stage stage, const Round& round);

// Whether the round's flows are known to be routed alike with ECE and without. Some switches spray
// only what has agreed on it, which would hide both the path and its losses.
bool EceKeepsPaths(const Fabric& fabric, const Round& round);

// What a connection of a workload's round is for.
struct Purpose {
  v1::Probe probe = v1::PROBE_UNSPECIFIED;
  uint32_t rank = 0;  // In a ring, of its initiator.
  uint32_t ranks = 0;
};

// By connection. Empty unless the round is a workload's.
std::vector<Purpose> PurposesOf(const Round& round);
void AddPurpose(const v1::WorkloadRound& settings, const Purpose& purpose, v1::Prepare::End& end);

// Without any ends.
v1::Prepare BlankPrepare(const Fabric& fabric, const v1::Stage& stage, uint32_t round);

v1::Prepare::End PrepareEnd(const Fabric& fabric, const Connection& connection, int index,
                            bool initiator);

// The stage's queue depth, or less where so many bytes in flight would outlast the grace.
uint32_t QueueDepth(const v1::Stage& stage, const Connection& connection, double offered_bps,
                    absl::Duration grace);

// How long a probe may take to drain after its duration.
absl::Duration Grace(absl::Duration duration);
// The same for a latency probe that is stopped early: time for any sound answer to arrive.
absl::Duration HurriedGrace(const v1::Stage& stage);

// By connection: whether it is made as two halves, to load a Socket Direct port through both links.
std::vector<bool> HalvedConnections(const Fabric& fabric, const Round& round);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_ORDERS_H_
