#ifndef RAILCHECK_CONTROLLER_DIAGNOSIS_SWITCH_RISES_H_
#define RAILCHECK_CONTROLLER_DIAGNOSIS_SWITCH_RISES_H_

#include <optional>
#include <string>
#include <vector>

#include "railcheck/v1/switch.pb.h"

namespace railcheck {

// How far a switch port's counters rose. One that is missing, or that fell, is unset; and all are
// after a reboot or a clear.
struct SwitchRises {
  struct Queue {
    std::string name;
    double marks = 0;
    double drops = 0;
    double watchdog_events = 0;
  };

  // Either may be null.
  SwitchRises(const v1::SwitchPort* before, const v1::SwitchPort* after);

  bool has_packets() const { return in_packets && out_packets; }

  std::optional<double> in_packets;  // Unicast, since the totals have bad frames and pauses.
  std::optional<double> out_packets;
  std::optional<double> in_octets;
  std::optional<double> out_octets;
  std::optional<double> discards;
  std::optional<double> fcs_errors;
  std::optional<double> uncorrected_blocks;
  std::optional<double> link_changes;
  std::optional<double> pause_sent;
  std::optional<double> pause_received;
  std::optional<double> marks;  // Of all its queues.
  std::vector<Queue> queues;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_DIAGNOSIS_SWITCH_RISES_H_
