#ifndef RAILCHECK_SIM_SIMULATION_H_
#define RAILCHECK_SIM_SIMULATION_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "controller/store/store.h"
#include "railcheck/v1/agent.pb.h"
#include "railcheck/v1/fabric.pb.h"
#include "railcheck/v1/operator.pb.h"
#include "railcheck/v1/switch.pb.h"
#include "sim/fault.h"
#include "sim/servers/server_kind.h"
#include "sim/switch_kind.h"

namespace railcheck::sim {

struct Scenario {
  v1::FabricSpec built;
  // What the controller is told, if that is less than the truth. It has the same hosts.
  std::optional<v1::FabricSpec> told;
  std::vector<Fault> faults;  // Of the fabric as built.
  SwitchKind switches;
  v1::RunRequest request;
  uint64_t seed = 1;
  absl::Duration cancel_after = absl::InfiniteDuration();
  std::shared_ptr<Store> store;  // With earlier runs. If null, a temporary one is made.
  // May change what an agent says, to stand in for hosts that the model does not cover.
  std::function<void(HostId, v1::AgentMessage&)> on_answer;
  std::function<void(v1::SwitchFacts&)> on_reading;  // The same for switches.
  ServerKind server = kServerModels[0].kind;
};

struct Result {
  std::shared_ptr<Store> store;
  RunNumber run = 0;
  v1::Report report;
  int traces_at_nics = 0;
};

// Runs the controller's own planner, driver, store and judge in virtual time.
absl::StatusOr<Result> Simulate(const Scenario& scenario,
                                const std::function<void(v1::RunProgress)>& on_progress = nullptr);

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_SIMULATION_H_
