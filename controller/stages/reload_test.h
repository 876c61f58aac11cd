#ifndef RAILCHECK_CONTROLLER_STAGES_RELOAD_TEST_H_
#define RAILCHECK_CONTROLLER_STAGES_RELOAD_TEST_H_

#include <deque>
#include <set>
#include <vector>

#include "controller/checks/behaviour.h"
#include "controller/model/measurement.h"
#include "controller/model/step.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// Loads the links that made a few errors during a run once more, between two readings of the hosts.
class ReloadTest {
 public:
  // Each of `ports` receives from one of `partners`, for as long as the run took, within limits.
  ReloadTest(const Fabric& fabric, const std::set<PortId>& ports,
             const std::vector<PortId>& partners, double run_seconds, uint64_t seed);

  bool has_rounds() const { return !rounds_.empty(); }
  Step Next();
  void Fold(const RoundResult& result);
  void NoteReadings(const v1::Readings& readings);

  // Those that were loaded, and read on both sides of that.
  const LinkReloads& reloads() const { return reloads_; }

 private:
  const double seconds_;
  std::deque<Round> rounds_;
  std::set<PortId> loaded_;
  int readings_ = 0;
  LinkReloads reloads_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_RELOAD_TEST_H_
