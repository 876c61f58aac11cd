#ifndef RAILCHECK_CONTROLLER_RESULTS_COUNTED_UPLINKS_H_
#define RAILCHECK_CONTROLLER_RESULTS_COUNTED_UPLINKS_H_

#include "controller/results/results.h"
#include "controller/stages/counter_test.h"

namespace railcheck {

// Adds what the switches' counters proved of an uplink to what its flows did.
void AddCountedProof(const Fabric& fabric, const CounterTest& counters, const Faults& faults,
                     UplinkId uplink, int stage, Proof& proof);

// Gives the uplinks of `results` their counted rates, and says in a note how many the counters
// proved, and why not the others.
void DescribeCounting(const Fabric& fabric, const CounterTest& counters,
                      const v1::ProbeSettings& probe, Results& results);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_RESULTS_COUNTED_UPLINKS_H_
