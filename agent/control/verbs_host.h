#ifndef RAILCHECK_AGENT_CONTROL_VERBS_HOST_H_
#define RAILCHECK_AGENT_CONTROL_VERBS_HOST_H_

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "agent/control/backend.h"
#include "agent/control/host_test_runner.h"
#include "agent/control/nearest_gpu.h"
#include "agent/host/kernel.h"
#include "agent/host/routes.h"
#include "agent/host/sysfs.h"
#include "agent/probe/placement.h"
#include "agent/verbs/buffer_pool.h"
#include "agent/verbs/device.h"

namespace railcheck::agent {

// The RDMA ports of this host. Between runs, only a watch holds any open.
class VerbsHost final : public HostBackend {
 public:
  struct Options {
    std::string device_glob = "*";
    Sysfs sysfs{"/sys"};
    std::function<std::optional<InterfaceSet>()> default_routes = DefaultRouteInterfaces;
    std::shared_ptr<Kernel> kernel = NoKernel();
  };

  // `verbs` outlives the host.
  VerbsHost(Verbs& verbs, Options options) : verbs_(verbs), options_(std::move(options)) {}

  // One for each port of each RDMA device, even where two are one physical port.
  std::vector<v1::PortFacts> ListFunctions();
  std::vector<v1::PortFacts> ListPorts() override;
  v1::HostFacts Audit(const std::vector<v1::PortFacts*>& ports,
                      const std::string& controller) override;
  OpenedPort Open(const v1::PortFacts& port, uint32_t rail) override;
  v1::Activity Observe(const PortsByRail& ports, const v1::Guard& guard,
                       std::chrono::microseconds window) override;
  absl::StatusOr<std::unique_ptr<WatchBackend>> OpenWatch(
      const std::string& controller, const Reply<v1::WatchReport>& report) override;
  std::unique_ptr<RunningHostTest> StartHostTest(const v1::HostTest& test,
                                                 const Reply<v1::HostTestResult>& reply) override {
    return host_tests_.Start(test, reply);
  }

 private:
  v1::PortFacts Describe(const std::string& name, int port, const Device* device,
                         const std::optional<InterfaceSet>& default_routes) const;

  // An audit that leaves a run's choice of GPUs alone.
  v1::HostFacts ReadFacts(const std::vector<v1::PortFacts*>& ports,
                          const std::string& controller) const;
  GpuOpener GpuOf(const v1::PortFacts& port);
  OpenedPort OpenFunction(const v1::PortFacts& port, uint32_t rail);

  Verbs& verbs_;
  const Options options_;
  Placement placement_;
  HostTestRunner host_tests_;
  std::mutex gpus_mutex_;
  std::map<std::pair<std::string, uint32_t>, GpuChoice> gpus_;  // Of the last audit's ports.
  bool uses_rocm_ = false;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CONTROL_VERBS_HOST_H_
