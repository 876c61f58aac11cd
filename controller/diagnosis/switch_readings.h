#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_SWITCH_READINGS_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_SWITCH_READINGS_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "controller/diagnosis/faults.h"
#include "controller/model/switch_access.h"
#include "controller/topology/switch_index.h"

namespace railcheck {

// What a run has read of its switches: their inventories at its start and its end, and which cannot
// be read.
class SwitchReadings {
 public:
  // `fabric` must outlive this.
  SwitchReadings(const Fabric& fabric, v1::SwitchReading first);

  // A switch that fails twice is asked no more.
  void NoteProblems(const v1::SwitchReading& reading);
  void NoteLast(v1::SwitchReading last);

  bool empty() const { return first_.reading().switches().empty(); }
  const SwitchIndex& first() const { return first_; }
  const SwitchIndex* last() const { return last_ ? &*last_ : nullptr; }
  const UplinkEnds& EndsOf(UplinkId uplink) const { return uplinks_[uplink]; }
  // Those of all its cables.
  const std::vector<SwitchEnd>& EndsAt(SwitchId node) const { return ends_at_[node]; }
  // Whether both its ends count packets.
  bool CanCount(UplinkId uplink) const;

  // For those that still answer. It waits for as long as their counters may lag.
  SwitchOrder Order() const;

  // The switches that could not be read, and why.
  std::vector<std::string> Gaps() const;

 private:
  const Fabric& fabric_;
  SwitchIndex first_;
  std::optional<SwitchIndex> last_;
  std::vector<UplinkEnds> uplinks_;
  std::vector<std::vector<SwitchEnd>> ends_at_;
  std::map<std::string, int> failures_;
  std::map<std::string, std::string> problems_;  // Of those that were given up.
};

// The checks that also decide what can be probed, by their names in `skip_checks`.
inline constexpr char kSwitchLink[] = "switch.link";
inline constexpr char kSwitchSpeed[] = "switch.speed";
inline constexpr char kSwitchMtu[] = "switch.mtu";
inline constexpr char kSwitchNeighbour[] = "switch.neighbour";

// Each says what is wrong with the port, or "". `path_mtu` is RoCE's.
std::string StateFlaw(const v1::SwitchPort& port);
std::string SpeedFlaw(const v1::SwitchPort& port, double planned_bps);
std::string MtuFlaw(const v1::SwitchPort& port, uint32_t path_mtu);

// Convicts those of `uplinks` that an end shows to be down, at a low speed or short of MTU.
void ConvictByState(const Fabric& fabric, const SwitchReadings& switches, const SwitchIndex& now,
                    const std::vector<UplinkId>& uplinks, uint32_t path_mtu, Faults& faults);

// Tells `faults` of the uplinks by which a switch reaches another more often than is planned.
void NoteUnbalancedUplinks(const Fabric& fabric, const SwitchReadings& switches, Faults& faults);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_SWITCH_READINGS_H_
