#ifndef RAILCHECK_SIM_TRAFFIC_H_
#define RAILCHECK_SIM_TRAFFIC_H_

#include <vector>

#include "sim/chance.h"
#include "sim/network.h"
#include "sim/turn.h"

namespace railcheck::sim {

// What NICs would measure if all of `attempts` ran at once. docs/reference/simulator.md gives the
// model.
TurnResult RunTurn(const Network& network, const TurnSettings& settings,
                   const std::vector<Attempt>& attempts, Chance& chance);

// Cuts a probe down to its first `seconds`.
void StopEarly(double seconds, const TurnSettings& settings, int attempt, TurnResult& turn);

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_TRAFFIC_H_
