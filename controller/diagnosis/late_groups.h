#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_LATE_GROUPS_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_LATE_GROUPS_H_

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "controller/diagnosis/faults.h"
#include "controller/diagnosis/isolation_test.h"
#include "controller/diagnosis/route_finder.h"

namespace railcheck {

// Latency probes for each link of a group. One in 3,000 late links is missed by them all.
inline constexpr int kProbesOfAGroupedLink = 8;

// With two other leaves, so that a late link of one of them is not taken for this leaf's.
IsolationTest TimingOfGroup(const Fabric& fabric, RouteFinder& finder, LinkId group);
// The late flows of such a test, for each of its partners.
std::map<PortId, std::vector<Observation>> LateByPartner(
    const std::vector<Observation>& observations);

// Times the groups of uplinks whose own test a bad link has cut short. Counters may prove the other
// links' rates, but no counter shows a delay. It also times again each group that was found late,
// since its partners may have been to blame.
class LateGroups {
 public:
  // The references must outlive this.
  LateGroups(const Fabric& fabric, PathCache& paths, Faults& faults, uint64_t seed)
      : fabric_(fabric), faults_(faults), finder_(fabric, paths, seed) {}

  // For those of `groups` that need it. None at the end.
  std::vector<IsolationTest> Next(const std::set<LinkId>& groups,
                                  const std::function<bool(PortId)>& usable);
  void Fold(const IsolationTest& test, const std::vector<Observation>& observations);

 private:
  struct Record {
    std::set<SwitchId> prompt_partners;
    int tests = 0;
    int late_tests = 0;  // With late flows to each partner.
    std::multiset<SwitchId> late_to;
    std::vector<Observation> late;
    bool is_late = false;
  };

  bool IsSettled(LinkId group);
  std::vector<Uplink> Untimed(SwitchId leaf) const;
  int RankOf(SwitchId partner, const std::vector<Uplink>& untimed, const Record& record) const;

  const Fabric& fabric_;
  Faults& faults_;
  RouteFinder finder_;
  std::map<LinkId, Record> records_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_LATE_GROUPS_H_
