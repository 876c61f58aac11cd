#ifndef RAILCHECK_AGENT_FRONTEND_FRONTEND_HOST_H_
#define RAILCHECK_AGENT_FRONTEND_FRONTEND_HOST_H_

#include <string>
#include <utility>
#include <vector>

#include "agent/control/backend.h"
#include "agent/frontend/facts.h"

namespace railcheck::agent {

// A host's rails, and its frontend.
class FrontendHost final : public HostBackend {
 public:
  // `rails` outlives this.
  FrontendHost(HostBackend& rails, FrontendSources sources)
      : rails_(rails), sources_(std::move(sources)) {}

  std::vector<v1::PortFacts> ListPorts() override { return rails_.ListPorts(); }
  v1::HostFacts Audit(const std::vector<v1::PortFacts*>& ports,
                      const std::string& controller) override {
    return rails_.Audit(ports, controller);
  }
  OpenedPort Open(const v1::PortFacts& port, uint32_t rail) override {
    return rails_.Open(port, rail);
  }
  v1::Activity Observe(const PortsByRail& ports, const v1::Guard& guard,
                       std::chrono::microseconds window) override {
    return rails_.Observe(ports, guard, window);
  }
  absl::StatusOr<std::unique_ptr<WatchBackend>> OpenWatch(
      const std::string& controller, const Reply<v1::WatchReport>& report) override {
    return rails_.OpenWatch(controller, report);
  }

  std::unique_ptr<RunningHostTest> StartHostTest(const v1::HostTest& test,
                                                 const Reply<v1::HostTestResult>& reply) override {
    return rails_.StartHostTest(test, reply);
  }

  absl::StatusOr<v1::PortFacts> DescribeFrontend(const std::string& netdev) override;
  OpenedPort OpenFrontend(const v1::PortFacts& port) override;

 private:
  HostBackend& rails_;
  const FrontendSources sources_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_FRONTEND_FRONTEND_HOST_H_
