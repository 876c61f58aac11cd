#ifndef RAILCHECK_TESTS_AGENT_FRONTEND_LOOPBACK_AGENT_H_
#define RAILCHECK_TESTS_AGENT_FRONTEND_LOOPBACK_AGENT_H_

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "agent/control/dispatcher.h"
#include "agent/frontend/frontend_host.h"
#include "sim/servers/fake_kernel.h"
#include "tests/agent/two_hosts.h"

namespace railcheck::agent {

class NoRails final : public HostBackend {
 public:
  std::vector<v1::PortFacts> ListPorts() override { return {}; }
  v1::HostFacts Audit(const std::vector<v1::PortFacts*>& /*ports*/,
                      const std::string& /*controller*/) override {
    return {};
  }
  OpenedPort Open(const v1::PortFacts& /*port*/, uint32_t /*rail*/) override { return {}; }
};

// An agent without its stream. Its facts are fixtures, in which `lo` has an MTU of 9000 and the
// given addresses; its sockets are real.
class LoopbackAgent {
 public:
  explicit LoopbackAgent(const std::vector<std::string>& addresses = {"127.0.0.1"});

  void AddNetdev(const std::string& name, int ifindex) const;

  // Sends an order of epoch 1 and run 1.
  void Send(v1::ControllerMessage message);
  void Send(const std::string& text_proto);
  // Waits for the next message. It is empty, and the test has failed, if none comes.
  v1::AgentMessage Next();
  v1::AgentMessage Ask(const std::string& text_proto);
  bool Silent();
  // As when its stream ends.
  void Disconnect() { dispatcher_.reset(); }

  const FakeSysfs sysfs;
  const std::shared_ptr<sim::FakeKernel> kernel = std::make_shared<sim::FakeKernel>();
  std::optional<InterfaceSet> default_routes = InterfaceSet();

 private:
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<v1::AgentMessage> inbox_;
  NoRails rails_;
  FrontendHost host_;
  std::unique_ptr<Dispatcher> dispatcher_;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_TESTS_AGENT_FRONTEND_LOOPBACK_AGENT_H_
