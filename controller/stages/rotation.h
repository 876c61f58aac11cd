#ifndef RAILCHECK_CONTROLLER_STAGES_ROTATION_H_
#define RAILCHECK_CONTROLLER_STAGES_ROTATION_H_

#include <string>
#include <vector>

#include "controller/topology/fabric.h"
#include "controller/topology/scope.h"
#include "railcheck/v1/upkeep.pb.h"

namespace railcheck {

// What a run takes when it cannot take everything: that which has gone longest untested.

// The hosts to leave out so that the profile is expected to take at most `seconds`. A sliced stage
// gives up rounds first. `last_tested` is by host, and lower is longer ago.
std::vector<HostId> FitBudget(const Fabric& fabric, const Scope& scope,
                              const std::vector<int64_t>& last_tested, double seconds,
                              v1::Profile& profile);

// How many sliced runs ago each host last sent to each other.
class PairAges {
 public:
  // Hosts that `stored` lacks have never been tested. `fabric` must outlive this.
  PairAges(const Fabric& fabric, const v1::PairAges& stored);

  // Gives each sliced stage of the profile the rounds with the oldest pairs.
  void ChooseSlices(const Scope& scope, v1::Profile& profile) const;

  // Ages every pair by one run, and renews the slices' pairs that `tested` admits.
  void NoteRun(const Scope& scope, const v1::Profile& profile,
               const std::function<bool(PortId, PortId)>& tested);

  v1::PairAges Stored() const;

 private:
  size_t IndexOf(const PortPair& pair) const;

  const Fabric& fabric_;
  std::vector<uint8_t> ages_;
};

bool IsSliced(const v1::Profile& profile);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_ROTATION_H_
