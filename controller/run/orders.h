#ifndef RAILCHECK_CONTROLLER_RUN_ORDERS_H_
#define RAILCHECK_CONTROLLER_RUN_ORDERS_H_

#include <cstdint>

#include "absl/time/time.h"
#include "controller/fabric/fabric.h"
#include "controller/model/round.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck {

// How a round is put to the agents.

uint32_t TrafficClass(const v1::FabricSpec& spec);

// Without any ends.
v1::Prepare BlankPrepare(const Fabric& fabric, const v1::Stage& stage, uint32_t round);

v1::Prepare::End PrepareEnd(const Fabric& fabric, const Connection& connection, int index,
                            bool initiator);

// The stage's queue depth, or less where so many bytes in flight would outlast the grace.
uint32_t QueueDepth(const v1::Stage& stage, const Connection& connection, double offered_bps);

// How long a probe may take to drain after its duration.
absl::Duration Grace(absl::Duration duration);
// The same for a latency probe that is stopped early: time for any sound answer to arrive.
absl::Duration HurriedGrace(const v1::Stage& stage);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RUN_ORDERS_H_
