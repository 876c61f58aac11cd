#ifndef RAILCHECK_CONTROLLER_STAGES_NCCL_ORDERS_H_
#define RAILCHECK_CONTROLLER_STAGES_NCCL_ORDERS_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "controller/stages/host_roster.h"
#include "controller/stages/workload.h"

namespace railcheck {

// What the hosts of a collective are told, and what their figures mean.

inline constexpr uint64_t kLargestCollectiveSize = uint64_t{8} << 30;

using NcclVariables = std::map<std::string, std::string>;

// The host's ports that are in the run, by rising rail.
std::vector<PortId> RailsOf(const WorkloadContext& context, HostId host);

// What the fabric file means for NCCL on that host.
NcclVariables NcclVariablesOf(const WorkloadContext& context, const HostRoster& roster,
                              HostId host);
std::string ShellText(const NcclVariables& variables);

// For a host of a group of `ranks`, with sizes that rise eightfold to `largest`.
void OrderCollectives(const std::vector<v1::Collective>& collectives, uint64_t largest,
                      uint32_t ranks, const NcclVariables& variables, v1::HostTest& test);

// The timings of a group: each is its slowest host's.
class CollectiveTimings {
 public:
  CollectiveTimings() = default;
  explicit CollectiveTimings(uint32_t ranks) : ranks_(ranks) {}

  void Add(const v1::HostTestResult::Nccl& of_host);

  // At the largest size. 0 if it was not run.
  double BusBps(v1::Collective collective) const;
  uint64_t LargestSize() const;
  uint32_t ranks() const { return ranks_; }

  // With `ceiling_bps`, a ring's largest size gets its share of that.
  void AddRows(const std::string& subject, bool all_sizes, double ceiling_bps,
               v1::WorkloadResult& result) const;

 private:
  uint32_t ranks_ = 0;
  std::map<v1::Collective, std::map<uint64_t, v1::HostTestResult::Timing>>
      timings_;  // And by size.
};

// Those that NCCL can run as a ring, whose bus bandwidth is then the rate of each hop.
inline constexpr v1::Collective kRingCollectives[] = {
    v1::COLLECTIVE_ALL_REDUCE, v1::COLLECTIVE_ALL_GATHER, v1::COLLECTIVE_REDUCE_SCATTER};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_NCCL_ORDERS_H_
