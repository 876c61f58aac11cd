#ifndef RAILCHECK_CONTROLLER_STAGES_LOSS_TEST_H_
#define RAILCHECK_CONTROLLER_STAGES_LOSS_TEST_H_

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "controller/diagnosis/faults.h"
#include "controller/diagnosis/localiser.h"
#include "controller/model/step.h"
#include "controller/stages/shapes.h"
#include "controller/topology/scope.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck {

// Makes the round's heartbeats count loss.
void CountLossIn(Round& round);
// A connection for them.
Connection NumberedConnection(const Fabric& fabric, PortId src, PortId dst, uint64_t seed);
// The rarest loss that so many packets are all but sure to show, as "1 in 100,000".
std::string RarestLossShown(double packets);

// Tests the ports whose NICs count no loss, with numbered packets that are never sent again. Each
// sends and receives within its leaf. The ends of a lossy path try other partners, until the
// localiser names a part.
class LossTest {
 public:
  // The references must outlive this.
  LossTest(const Fabric& fabric, const Scope& scope, Faults& faults,
           std::function<bool(PortId)> usable, uint64_t seed);

  void NoteSurvey(HostId host, const v1::Surveyed& survey);
  bool CountsNoLoss(PortId port) const { return uncounted_.contains(port); }
  bool has_subjects() const { return !uncounted_.empty(); }

  // With `across`, packets also cross between the leaves, whose uplinks they test as groups.
  Step Next(bool across);
  bool is_running() const { return running_; }
  void Fold(const std::vector<Observation>& observations);

  // Whether the port needs this test, and has not passed it.
  bool IsUnproved(PortId port) const;
  // For the report. Empty if no port has passed.
  std::string Note() const;

 private:
  // One direction of a port, and whether its packets are to leave the leaf.
  using Want = std::pair<LinkId, bool>;

  bool IsSubject(PortId port) const;
  double CleanPackets(PortId port) const;
  void Begin(bool across);
  Group PoolOf(const Group& ring, PortId port, bool across) const;
  bool IsClearWay(PortId src, PortId dst, PortId subject) const;
  PortId PartnerFor(const Group& ring, const Want& want, const std::set<LinkId>& busy) const;
  Pairs NextPairs();
  void Convict(bool at_end);
  Fault FaultOf(const LossCulprit& culprit) const;

  const Fabric& fabric_;
  const Scope& scope_;
  Faults& faults_;
  const std::function<bool(PortId)> usable_;
  const uint64_t seed_;
  std::set<PortId> uncounted_;
  bool begun_ = false;
  bool running_ = false;
  int rounds_ = 0;
  std::map<Want, int> tries_;        // Of those that are still wanted.
  std::vector<Observation> probes_;  // The sum of each pair in each round.
  std::map<LinkId, double> clean_;   // The packets of those that lost none.
  std::set<Part> named_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_LOSS_TEST_H_
