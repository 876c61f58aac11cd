#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_ISOLATION_TEST_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_ISOLATION_TEST_H_

#include <vector>

#include "controller/diagnosis/grade.h"

namespace railcheck {

// One experiment in a retest round. Nothing else in the round touches its links.
struct IsolationTest {
  struct Leg {
    Route route;
    ProbeSet probes;
    double offered_bps = 0;
  };

  LinkId target = kNone;  // The link that it tests, or kNone if it repeats a pair's probes.
  bool duplex = false;
  std::vector<Leg> legs;  // Several where one flow cannot fill the target.

  double LoadOn(LinkId link) const;
};

// What to do in the next retest round.
struct IsolationPlan {
  std::vector<FlowKey> traces;  // If there are any, ask again when they are known.
  std::vector<IsolationTest> tests;
  std::vector<LinkId> without_route;  // No usable route crosses these.
};

// A flow's `test` is its index in `tests`.
Round RetestRound(const Fabric& fabric, const std::vector<IsolationTest>& tests,
                  const v1::ProbeSettings& settings);

// The test's bad results, one for each leg: the observation that says most about the cause.
// Latency above the limit counts only if the stage judges that probe.
std::vector<Observation> Diagnose(const std::vector<Observation>& test, ProbeSet judged);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_ISOLATION_TEST_H_
