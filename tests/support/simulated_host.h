#ifndef RAILCHECK_TESTS_SUPPORT_SIMULATED_HOST_H_
#define RAILCHECK_TESTS_SUPPORT_SIMULATED_HOST_H_

#include <string>
#include <vector>

#include "agent/control/backend.h"
#include "agent/control/host_test_runner.h"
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
  // In a child of the real agent, with whatever libraries this process's environment gives it.
  std::unique_ptr<agent::RunningHostTest> StartHostTest(
      const v1::HostTest& test, const agent::Reply<v1::HostTestResult>& reply) override {
    return host_tests_.Start(test, reply);
  }

 private:
  SimulatedWorld& world_;
  const HostId host_;
  agent::HostTestRunner host_tests_{BesideThisProgram("../bin/railcheck-agent")};
};

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_SUPPORT_SIMULATED_HOST_H_
