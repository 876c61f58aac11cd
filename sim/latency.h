#ifndef RAILCHECK_SIM_LATENCY_H_
#define RAILCHECK_SIM_LATENCY_H_

#include "sim/turn.h"

namespace railcheck::sim {

// Runs an RDMA latency probe through the queues that the turn's streams have left in its phases.
void MeasureLatency(Turn& turn, int attempt);

// The spread of a quiet path's samples around their median.
v1::Latency LatencyAround(double median_ns, uint32_t samples);

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_LATENCY_H_
