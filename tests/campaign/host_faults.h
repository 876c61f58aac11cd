#ifndef RAILCHECK_TESTS_CAMPAIGN_HOST_FAULTS_H_
#define RAILCHECK_TESTS_CAMPAIGN_HOST_FAULTS_H_

#include <cstdint>
#include <vector>

#include "tests/campaign/score.h"

namespace railcheck {

// `handover` runs on fabrics with storage, of NVIDIA's and AMD's servers.
std::vector<Draw> HostDraws(uint64_t seed);

// Adds faults of GPUs, NCCL and storage, each on a host of its own.
void DrawHostFaults(const Fabric& fabric, uint64_t seed, std::vector<sim::Fault>& faults);

// Counts those faults under their names, and takes the findings of their kinds from `unmatched`.
// A finding must name the part and no other.
void ScoreHostTests(const Fabric& fabric, const std::vector<sim::Fault>& faults,
                    std::vector<const v1::ReportFinding*>& unmatched, Score& score);

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_CAMPAIGN_HOST_FAULTS_H_
