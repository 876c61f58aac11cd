#ifndef RAILCHECK_CONTROLLER_MONITOR_SWITCH_VIEW_H_
#define RAILCHECK_CONTROLLER_MONITOR_SWITCH_VIEW_H_

#include <optional>
#include <string>
#include <vector>

namespace railcheck {

// What the switches last told the watch. What they did not is unset.
struct SwitchView {
  struct Counts {
    std::optional<double> errors;  // FCS.
    std::optional<double> pauses;  // Sent.
  };
  // Over its cabled ports.
  struct Node : Counts {
    std::optional<bool> readable;
    std::string version;
    std::optional<double> ports_down;
    std::optional<double> discards;
    std::optional<double> marks;
    std::optional<double> watchdog_events;
    std::optional<double> hottest_optic_c;
  };
  // Over both its ends.
  struct Link : Counts {
    std::optional<bool> up;
    std::optional<double> receive_watts;  // Of the weakest lane that has light.
  };

  std::vector<Node> switches;
  std::vector<Link> uplinks;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MONITOR_SWITCH_VIEW_H_
