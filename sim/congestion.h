#ifndef RAILCHECK_SIM_CONGESTION_H_
#define RAILCHECK_SIM_CONGESTION_H_

#include <functional>
#include <vector>

#include "sim/subflow.h"
#include "sim/turn.h"

namespace railcheck::sim {

// Gives each subflow its rate and overflow in `phase`: its fair share, and what incasts make of
// that. Adds their queues to `phase`, and their marks, pauses and discards to the turn's counters.
void ShareWires(Turn& turn, Phase& phase, const std::function<double(WireId)>& capacity,
                std::vector<Subflow>& subflows);

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_CONGESTION_H_
