#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_SECOND_FAULTS_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_SECOND_FAULTS_H_

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "controller/diagnosis/faults.h"
#include "controller/diagnosis/isolation_test.h"
#include "controller/diagnosis/route_finder.h"

namespace railcheck {

// Looks for a fault behind another. Ordinary retests avoid convicted parts, and so never reach the
// cables of a convicted switch or host, or the uplinks of a leaf whose only port is slow. This
// tests those through the known fault, and convicts one that is worse than that fault explains.
class SecondFaults {
 public:
  // The references must outlive this.
  SecondFaults(const Fabric& fabric, PathCache& paths, Faults& faults, uint64_t seed)
      : fabric_(fabric), paths_(paths), faults_(faults), finder_(fabric, paths, seed) {}

  // `parts` are the run's ports and uplinks, and `in_doubt` says which links no test has decided.
  IsolationPlan Next(const std::set<Part>& parts, const std::function<bool(LinkId)>& in_doubt,
                     const std::function<bool(PortId)>& usable);
  // `observations` is empty if the test did not run. `judged` says whether latency counts.
  // Returns whether the test acquitted a switch, by crossing it without its symptom.
  bool Fold(const IsolationTest& test, const std::vector<Observation>& observations,
            ProbeSet judged);

 private:
  struct Known {
    Symptom symptom = Symptom::kNone;
    double severity = 0;
    Part suspect;
    bool has_two = false;
  };
  struct LateFlow {
    double latency_ns = 0;
    double bps = 0;
  };
  struct Record {
    int tests = 0;
    std::vector<Observation> failures;
    std::vector<Observation> unanswered;  // On untraced paths.
    std::map<LinkId, int> companions;
  };

  void ReadFaults();
  bool IsOfAWhole(const Part& part) const;
  bool MayCross(LinkId link) const;
  IsolationTest ReachTest(LinkId link);
  void FoldReach(LinkId link, const std::vector<Observation>& observations);
  std::optional<Part> LatePartOn(const Route& route) const;
  bool IsOutpaced(const Part& late, const std::vector<Observation>& test);
  bool IsExplained(const Observation& bad, bool is_outpaced) const;
  // The links of the route, other than the target's cable, that could be behind a failure.
  int Rivals(LinkId target, const Route& route) const;
  std::optional<Route> BestRoute(LinkId link, std::vector<Route> routes,
                                 const LinkReservations* reserved, int id);
  void ConvictCertain();
  bool AcquitSwitches(const Route& route, const std::vector<Observation>& observations);

  const Fabric& fabric_;
  PathCache& paths_;
  Faults& faults_;
  RouteFinder finder_;
  std::map<Part, Known> known_;  // By cable.
  std::set<LinkId> unproved_;
  bool is_stale_ = false;      // The next three rest on a conviction that was taken back.
  std::set<LinkId> cleared_;   // They carried a payload, and added nothing to the known faults.
  std::set<LinkId> answered_;  // The same, for small packets.
  std::set<LinkId> slowed_;    // Cleared only by flows that a delay had slowed.
  std::map<LinkId, Record> records_;
  std::map<Part, std::vector<LateFlow>> late_flows_;  // By the late part that they crossed.
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_SECOND_FAULTS_H_
