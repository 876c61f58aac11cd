#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_LATE_SPINES_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_LATE_SPINES_H_

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "controller/diagnosis/faults.h"
#include "controller/diagnosis/isolation_test.h"
#include "controller/diagnosis/route_finder.h"

namespace railcheck {

// Where no flow keeps to one uplink, a late spine makes the group of every leaf below it late. So
// once one group is late, this times the others, and charges the spines if all of them are.
class LateSpines {
 public:
  // The references must outlive this.
  LateSpines(const Fabric& fabric, PathCache& paths, Faults& faults, uint64_t seed)
      : fabric_(fabric), faults_(faults), finder_(fabric, paths, seed) {}

  // None at the end.
  std::vector<IsolationTest> Next(const std::set<LinkId>& groups,
                                  const std::function<bool(PortId)>& usable);
  void Fold(const IsolationTest& test, const std::vector<Observation>& observations);

 private:
  using Spines = std::set<Part>;
  // Of a group's late flows: one of each test and partner.
  struct Timings {
    int tests = 0;
    std::vector<Observation> least;
    std::vector<Observation> most;
  };

  Spines SpinesOf(SwitchId leaf) const;
  std::vector<IsolationTest> TestsBelow(const Spines& spines, std::vector<LinkId> groups,
                                        const std::function<bool(PortId)>& usable);
  void Convict(const Spines& spines);

  const Fabric& fabric_;
  Faults& faults_;
  RouteFinder finder_;
  std::map<Spines, std::map<Part, Timings>> timings_;
  std::set<Spines> done_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_LATE_SPINES_H_
