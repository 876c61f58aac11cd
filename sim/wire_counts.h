#ifndef RAILCHECK_SIM_WIRE_COUNTS_H_
#define RAILCHECK_SIM_WIRE_COUNTS_H_

#include <functional>
#include <vector>

#include "sim/subflow.h"
#include "sim/turn.h"

namespace railcheck::sim {

// Adds a stream of packets to the counts of the wires that it crosses.
void CountPackets(Turn& turn, const Course& course, double packets, uint32_t ip_bytes);

// Where an uplink is what holds subflows up, its switch marks their packets and pauses the links
// that they come in by.
void CountQueues(Turn& turn, const Phase& phase, const std::function<double(WireId)>& capacity,
                 const std::vector<Subflow>& subflows);

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_WIRE_COUNTS_H_
