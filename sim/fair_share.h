#ifndef RAILCHECK_SIM_FAIR_SHARE_H_
#define RAILCHECK_SIM_FAIR_SHARE_H_

#include <functional>
#include <vector>

#include "sim/network.h"

namespace railcheck::sim {

struct Demand {
  const Course* course = nullptr;
  double most_bps = 0;
};

// Max-min fair rates: all rise together, and each stops when it reaches its own limit or fills one
// of its wires.
std::vector<double> FairRates(const std::vector<Demand>& demands,
                              const std::function<double(WireId)>& capacity);

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_FAIR_SHARE_H_
