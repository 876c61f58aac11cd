#ifndef RAILCHECK_TESTS_SUPPORT_SIMULATED_HOST_H_
#define RAILCHECK_TESTS_SUPPORT_SIMULATED_HOST_H_

#include <string>
#include <vector>

#include "agent/control/backend.h"
#include "tests/support/simulated_world.h"

namespace railcheck {

// The simulator's NICs under an agent's real control code, in real time. Hosts may be in different
// processes, but only the flows of one contend or form a ring. There are no interim reports.
class SimulatedHost final : public agent::HostBackend {
 public:
  SimulatedHost(SimulatedWorld& world, HostId host) : world_(world), host_(host) {}

  std::vector<v1::PortFacts> ListPorts() override;
  v1::HostFacts Audit(const std::vector<v1::PortFacts*>& ports,
                      const std::string& controller) override;
  agent::OpenedPort Open(const v1::PortFacts& port, uint32_t rail) override;

 private:
  SimulatedWorld& world_;
  const HostId host_;
};

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_SUPPORT_SIMULATED_HOST_H_
