#ifndef RAILCHECK_CONTROLLER_STAGES_DIPS_H_
#define RAILCHECK_CONTROLLER_STAGES_DIPS_H_

#include <cstdint>
#include <vector>

#include "controller/stages/workload.h"

namespace railcheck {

// A time in a soak's round in which some flows fell well below their rate.
struct Dip {
  std::vector<Part> suspects;
  int64_t unix_ms = 0;
  double seconds = 0;
  double share = 0;  // Of its usual rate, that the worst flow kept in its worst sample.
  int flows = 0;
};

struct Dips {
  std::vector<Dip> dips;
  // The flows that were under their limit for the whole round, which a retest can look into.
  std::vector<int> slow_flows;
};

// Flows across convicted parts are left out.
Dips FindDips(const WorkloadContext& context, const RoundResult& result);

// The same flows as dips that lasted the round, if no part has been convicted for them since.
std::vector<Dip> LastingDips(const WorkloadContext& context, const RoundResult& result,
                             const std::vector<int>& slow_flows);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_DIPS_H_
