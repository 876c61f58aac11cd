#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_ISOLATION_PLANNER_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_ISOLATION_PLANNER_H_

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "controller/diagnosis/fault_isolator.h"
#include "controller/diagnosis/isolation_test.h"
#include "controller/diagnosis/route_finder.h"

namespace railcheck {

// Designs the retests of links that are in doubt: each loads one link to what was asked of it, over
// other links that are as far above suspicion as can be found, and other ones each time.
class IsolationPlanner {
 public:
  IsolationPlanner(const Fabric& fabric, PathCache& paths, const Evidence& evidence,
                   const FaultIsolator& isolator, const Faults& faults, uint64_t seed)
      : fabric_(fabric),
        evidence_(evidence),
        isolator_(isolator),
        faults_(faults),
        finder_(fabric, paths, seed) {}

  // As many tests as fit side by side, unless paths must be traced first.
  IsolationPlan Next(const std::function<bool(PortId)>& usable);

  const RouteFinder& finder() const { return finder_; }

 private:
  using Histories = std::map<LinkId, FaultIsolator::History>;
  struct Goal {
    LinkId link = kNone;
    ProbeSet probes;
    Need lead;  // The need that sets the load.
    const FaultIsolator::History* history = nullptr;
  };
  struct Option {
    Route route;
    int doubts = 0;  // Other links on it that are in doubt themselves.
    double cost = 0;
    bool is_new = false;  // It leaves out or adds a link, compared with the failures so far.
  };
  struct Design {
    IsolationTest test;
    double load_bps = 0;
    int doubts = 0;
    bool is_new = false;
  };

  std::vector<std::pair<int, LinkId>> Doubts(const std::function<bool(PortId)>& usable) const;
  bool IsBehindFailingPorts(LinkId link, const Histories& histories,
                            const std::function<bool(PortId)>& usable) const;
  void FindSpreadingLeaves(const Histories& histories);
  Route ToReserve(Route route) const;
  Goal GoalOf(LinkId link) const;
  void AddOptions(const Goal& goal, std::vector<Route> routes, std::vector<Option>& options) const;
  Design Fill(const Goal& goal, const std::vector<Option>& options,
              const LinkReservations* reserved, int id) const;
  bool IsIdeal(const Goal& goal, const Design& design) const;
  bool IsWorthRunning(const Goal& goal, const Design& design) const;

  const Fabric& fabric_;
  const Evidence& evidence_;
  const FaultIsolator& isolator_;
  const Faults& faults_;
  RouteFinder finder_;
  std::set<SwitchId> spreading_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_ISOLATION_PLANNER_H_
