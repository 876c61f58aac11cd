#ifndef RAILCHECK_AGENT_CONTROL_PORT_TURN_H_
#define RAILCHECK_AGENT_CONTROL_PORT_TURN_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/host/bond_counters.h"
#include "agent/host/loss_counters.h"
#include "agent/probe/flow.h"

namespace railcheck::agent {

// One port's share of a turn: its flows, and what it takes to report on them. All of it is work
// that must stay off the measuring thread.
class PortTurn {
 public:
  using SharedConnection = absl::StatusOr<std::shared_ptr<Connection>>;

  // `connections` has an entry for each of the order's flows. The counters outlive the turn.
  PortTurn(const v1::Start& order, std::vector<SharedConnection> connections, uint32_t rail,
           const LossCounters& counters, const BondCounters& bond);

  // The flows that can run.
  std::vector<Flow*> flows() const;

  v1::TurnReport Interim(std::vector<v1::FlowResult> results);
  // Requires that the worker is done with the flows. Lets go of the connections.
  v1::TurnReport Finish();
  // In its place, for a turn that has missed its time and was never given to the worker.
  v1::TurnReport Miss();

 private:
  void AddCounters(const LossCounters::Reading& since, v1::TurnReport& report);

  const uint32_t rail_;
  const bool counts_;
  const LossCounters& counters_;
  const BondCounters& bond_;
  std::vector<SharedConnection> connections_;
  std::vector<std::unique_ptr<Flow>> flows_;
  v1::TurnReport refused_;  // The flows that could not start.
  LossCounters::Reading first_reading_;
  LossCounters::Reading last_reading_;
  BondCounters::Reading first_bytes_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CONTROL_PORT_TURN_H_
