#ifndef RAILCHECK_CONTROLLER_EXEC_ROUND_CONTEXT_H_
#define RAILCHECK_CONTROLLER_EXEC_ROUND_CONTEXT_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "controller/exec/outbox.h"
#include "controller/exec/trace_driver.h"
#include "controller/exec/turn_timer.h"
#include "controller/model/measurement.h"
#include "controller/paths/timetable.h"
#include "controller/topology/fabric.h"

namespace railcheck {

// What the rounds of a run share.
struct RoundContext {
  const Fabric& fabric;
  Outbox& outbox;
  std::function<v1::Outcome(PortId)> obstacle;  // Why a port must be left out, or OK.
  std::function<v1::Outcome(HostId)> agent;     // The same for a host.
  std::vector<bool> has_connected;              // By port.
  const Clock& clock;
  std::function<bool()> expects_stalls;          // A link is known to be bad, and may be in use.
  std::function<bool(PortId, PortId)> is_clear;  // No job may be using a link between them.
  const Surveys& surveys;
  const PathCache& paths;
  TurnTimer timer;
  uint32_t next_trace = 1U << 31;  // Apart from the numbers of other traces.
  bool prefers_ece = false;        // Also in rounds that do not ask for it.
  Timetable timetable{fabric.hosts().size()};

  std::function<bool(HostId)> HasAgent() const {
    return [this](HostId host) { return agent(host) == v1::OUTCOME_OK; };
  }
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_ROUND_CONTEXT_H_
