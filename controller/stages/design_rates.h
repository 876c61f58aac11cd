#ifndef RAILCHECK_CONTROLLER_STAGES_DESIGN_RATES_H_
#define RAILCHECK_CONTROLLER_STAGES_DESIGN_RATES_H_

#include <cstdint>
#include <vector>

#include "controller/model/round.h"
#include "controller/model/schedule.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// What the fabric as designed should give flows that run at once. All rates are wire rates.

// Each flow asks for an equal share of its ports, and the switches spread it evenly.
std::vector<double> EvenlySpreadRates(const Fabric& fabric, const Pairs& flows);

// Makes those the offered rates of a round whose flows all run at once.
void OfferDesignRates(const Fabric& fabric, Round& round);

// The total when each flow keeps to one path, chosen by a fair hash: collisions alone.
double FairlyHashedTotal(const Fabric& fabric, const Pairs& flows, bool gpu_memory, uint64_t seed);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_DESIGN_RATES_H_
