#ifndef RAILCHECK_CONTROLLER_MONITOR_WATCH_VIEW_H_
#define RAILCHECK_CONTROLLER_MONITOR_WATCH_VIEW_H_

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "controller/monitor/mesh.h"
#include "controller/monitor/port_reading.h"
#include "controller/monitor/switch_view.h"
#include "railcheck/v1/operator.pb.h"

namespace railcheck {

// For each of the watch's failures, by port and by its kind or check: whether it has been seen
// since the port was last held, or its agent or the controller was last away.
using SeenAgain = std::map<std::pair<PortId, std::string>, bool>;

// What the watch knows at one moment.
struct WatchView {
  struct Port {
    std::optional<bool> up;
    Mesh::Packets packets;
    double round_trip_seconds = 0;  // 0: unknown.
    PortReading reading;
  };

  v1::ControllerStatus::Watch status;
  std::vector<Port> ports;
  std::vector<Mesh::Packets> uplinks;
  SwitchView switches;
  std::vector<SwitchId> leaves;  // By port, with what the hosts' own facts add to the cabling file.
  std::vector<bool> cut_off;     // By port: it is down, or all its paths out or in are dead.
  SeenAgain seen_again;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_MONITOR_WATCH_VIEW_H_
