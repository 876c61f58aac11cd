#ifndef RAILCHECK_CONTROLLER_STAGES_NCCL_RUN_H_
#define RAILCHECK_CONTROLLER_STAGES_NCCL_RUN_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "controller/stages/group_search.h"
#include "controller/stages/host_roster.h"
#include "controller/stages/host_test_outcome.h"
#include "controller/stages/nccl_orders.h"

namespace railcheck {

// What a group is held to while its culprit is sought.
struct NcclCriterion {
  v1::Collective collective = v1::COLLECTIVE_ALL_REDUCE;
  double share = 0;      // Of the ceiling.
  bool as_ring = false;  // Other algorithms can hide a slow host in a small group.
};

// One run of collectives on a group of hosts.
struct NcclRun {
  GroupSearch::Hosts hosts;
  std::optional<NcclCriterion> criterion;  // Without one, it is a sweep of all the collectives.
  bool is_whole = false;                   // It is the sweep of all hosts that can run together.
  bool is_repeat = false;

  v1::HostTestResult::Ending ending = v1::HostTestResult::ENDING_DONE;  // The gravest.
  v1::Collective latest = v1::COLLECTIVE_ALL_REDUCE;
  CollectiveTimings timings;
  double ceiling_bps = 0;
  bool uses_gpudirect = false;  // On any host.
  std::map<HostId, std::vector<int>> unused_rails;
  std::vector<std::string> evidence;  // Of all that was wrong with it.
  double slow_share = 0;              // Of the ceiling, if it was slow.

  bool seeks_slow_host() const { return criterion && criterion->as_ring; }
  // The collective whose rate stands for the run's.
  v1::Collective timed() const {
    return seeks_slow_host() ? criterion->collective : v1::COLLECTIVE_ALL_GATHER;
  }
  bool passed() const { return evidence.empty(); }
};

// Each rail's connections around the hosts, which all have the same rails.
std::vector<Connection> RingConnections(const WorkloadContext& context,
                                        const GroupSearch::Hosts& hosts);

// The payload that a ring can carry over as many rails as a host has GPUs.
double RailCeilingBps(const WorkloadContext& context, const GroupSearch::Hosts& hosts, int gpus);

// The rails that sent next to nothing, if NCCL could have used more than it did. Nothing if the
// counters did not see the run.
std::optional<std::vector<int>> UnusedRails(const WorkloadContext& context, HostId host, int gpus,
                                            const std::map<PortId, double>& sent_bytes,
                                            uint64_t size);

// The finding that a run's trouble leads to, without its parts.
HostDefect DefectOfRun(const NcclRun& run);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_NCCL_RUN_H_
