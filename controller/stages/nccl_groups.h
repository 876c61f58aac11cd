#ifndef RAILCHECK_CONTROLLER_STAGES_NCCL_GROUPS_H_
#define RAILCHECK_CONTROLLER_STAGES_NCCL_GROUPS_H_

#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "controller/stages/group_search.h"
#include "controller/stages/host_test_outcome.h"
#include "controller/stages/nccl_run.h"

namespace railcheck {

// Collectives between hosts: in each leaf group, and then across all, with a search for the culprit
// of any that goes wrong. The culprits' cables are then tried with ordinary probes.
class NcclGroups {
 public:
  // What a host showed by itself.
  struct Member {
    uint64_t largest_size = 0;
    double bus_bps = 0;  // 0 with one GPU.
  };

  // The references outlive this.
  NcclGroups(const WorkloadContext& context, HostRoster& roster, std::map<HostId, Member> members);

  Step Next();
  void NoteHostTests(const v1::HostTestResults& results) { results_ = results; }
  void NoteReadings(const v1::Readings& readings);

  void AddTo(HostTestOutcome& outcome) const;
  // The sweep of the most hosts that ran to its end, or null.
  const NcclRun* LargestSweep() const;
  void AddRows(v1::WorkloadResult& result) const;
  const std::set<HostId>& uncounted() const { return uncounted_; }

 private:
  using Hosts = GroupSearch::Hosts;
  enum class Phase : uint8_t { kLeaves, kCluster, kCables };

  // Sorts the hosts by what they can run with, and by their leaves.
  std::map<HostId, int> SortHosts();
  void PlanLeafSweeps();
  void PlanClusterSweeps();
  void PlanCableChecks();
  void PlanSearchRound();
  TestGroup OrdersOf(NcclRun& run) const;

  void Settle();
  // Returns whether the run can be judged. If not, it is planned again without the hosts that
  // spoilt it.
  bool ReadResults(NcclRun& run);
  bool DropHostsWithoutGpuDirect(const NcclRun& run);
  double LeastShare(const NcclRun& run, v1::Collective collective) const;
  void JudgeRates(NcclRun& run, NcclCriterion& criterion) const;
  void Conclude(NcclRun& run);

  int GpusOf(HostId host) const { return static_cast<int>(roster_.GpusOf(host).size()); }
  bool TakesPart(HostId host) const {
    return roster_.hosts().contains(host) && !left_out_.contains(host);
  }
  bool IsExplained(const Hosts& hosts) const;
  std::vector<Part> PartsOf(const Hosts& hosts) const;
  const NcclRun& LastBadRun(const Hosts& hosts) const;
  void AddGroupDefects(HostTestOutcome& outcome) const;

  const WorkloadContext& context_;
  HostRoster& roster_;
  const std::map<HostId, Member> members_;
  std::vector<Hosts> sets_;  // Of hosts that can run together, by their blocks.
  std::map<HostId, int> set_of_;
  const std::map<HostId, int> blocks_;
  GroupSearch search_;

  Phase phase_ = Phase::kLeaves;
  std::vector<NcclRun> planned_;
  std::vector<NcclRun> running_;
  std::vector<NcclRun> judged_;
  size_t concluded_ = 0;  // How many of those.
  std::map<HostId, NcclCriterion> criteria_;
  bool owes_reading_ = false;
  v1::HostTestResults results_;
  std::map<PortId, double> sent_bytes_;  // Between the last two readings.
  std::deque<Round> cable_checks_;

  std::set<HostId> left_out_;
  std::set<HostId> uncounted_;                // Their rails' bytes could not be read.
  std::map<HostId, bool> without_gpudirect_;  // And whether that fails.
  bool spoiled_ = false;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_NCCL_GROUPS_H_
