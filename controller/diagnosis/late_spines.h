#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_LATE_SPINES_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_LATE_SPINES_H_

#include <functional>
#include <map>
#include <optional>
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
  // The delays that the spines alone can give, and the leaves that show no other.
  struct Usual {
    double least_ns = 0;
    double most_ns = 0;
    std::set<SwitchId> leaves;
    std::vector<Observation> flows;

    bool IsMuchLess(double delay_ns) const;
    bool IsMuchMore(double delay_ns) const;
  };
  // Every leaf is timed with any others. Then those that may have a late link of their own are
  // timed again, with usual ones.
  struct Inquiry {
    std::map<SwitchId, Timings> timings;
    std::optional<Usual> usual;
    bool done = false;
  };

  Spines SpinesOf(SwitchId leaf) const;
  std::vector<IsolationTest> Tests(const Inquiry& inquiry, std::vector<LinkId> groups,
                                   const std::function<bool(PortId)>& usable);
  Usual UsualOf(const std::map<SwitchId, Timings>& timings) const;
  void Convict(const Spines& spines, const std::vector<LinkId>& groups, const Usual& usual,
               const std::map<SwitchId, Timings>& others);

  const Fabric& fabric_;
  Faults& faults_;
  RouteFinder finder_;
  std::map<Spines, Inquiry> inquiries_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_LATE_SPINES_H_
