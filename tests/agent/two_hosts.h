#ifndef RAILCHECK_TESTS_AGENT_TWO_HOSTS_H_
#define RAILCHECK_TESTS_AGENT_TWO_HOSTS_H_

#include <gtest/gtest.h>

#include <condition_variable>
#include <deque>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "agent/control/dispatcher.h"
#include "agent/control/verbs_host.h"
#include "tests/agent/fake_verbs.h"

namespace railcheck::agent {

// A temporary folder that stands in for /sys.
class FakeSysfs {
 public:
  FakeSysfs();
  ~FakeSysfs();

  void Write(const std::string& path, const std::string& line) const;
  void Link(const std::string& path, const std::string& target) const;
  std::string root() const { return root_; }

 private:
  std::filesystem::path root_;
};

// An agent without its stream. Its two NICs, mlx5_0 and mlx5_1, have ConnectX's usual GID table.
class TestAgent {
 public:
  TestAgent(FakeFabric& fabric, int number, std::shared_ptr<Kernel> kernel = NoKernel());

  // Sends an order of epoch 1 and run 1, unless it names others.
  void Send(v1::ControllerMessage message);
  void Send(const std::string& text_proto);
  // Waits for the next message. It is empty, and the test has failed, if none comes.
  v1::AgentMessage Next();
  bool Silent();
  FakeNic& nic(int rail = 0) { return verbs->nics.at("mlx5_" + std::to_string(rail)); }

 private:
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<v1::AgentMessage> inbox_;

 public:
  const FakeSysfs sysfs;
  const std::unique_ptr<FakeVerbs> verbs;
  std::optional<InterfaceSet> default_routes = InterfaceSet{};
  VerbsHost host;
  Dispatcher dispatcher;
};

// What the initiator and the target each said.
template <typename T>
struct Both {
  T a;
  T b;
};

// Plays the controller for two hosts. `a_` initiates; connection N is on rail N % 2.
class TwoHosts : public testing::Test {
 protected:
  static constexpr uint64_t kShortUs = 20'000;
  static constexpr uint64_t kLongUs = 60'000'000;  // Never reached by a test that passes.

  explicit TwoHosts(std::shared_ptr<Kernel> kernel_of_a = NoKernel());
  // Ends the run, and checks that nothing is left and nothing was misused.
  void TearDown() override;

  Both<v1::Surveyed> Survey();
  Both<v1::Prepared> Prepare(uint32_t round, const std::vector<uint32_t>& connections = {0});
  static v1::ControllerMessage ConnectTo(const v1::Prepared& peer);
  Both<v1::Connected> Connect(const Both<v1::Prepared>& prepared);
  // Surveys, and prepares and connects connection 0 of round 1.
  Both<v1::Connected::End> Establish();

  static v1::ControllerMessage StartOf(v1::Probe probe, uint64_t duration_us, uint32_t round = 1);
  // Runs a probe so that its result does not depend on how the threads are scheduled.
  Both<v1::FlowResult> Run(v1::Probe probe, uint32_t round = 1);
  void ExpectAllProbesPass(uint32_t round = 1);

  void Change(const std::function<void()>& change);
  void WaitUntil(const std::function<bool()>& condition);

  FakeFabric fabric_;
  TestAgent a_;
  TestAgent b_{fabric_, 2};
  v1::Prepare prepare_;  // The model for every round.
  v1::ProbeSettings& settings_ = *prepare_.mutable_settings();
  v1::Prepare::End end_;  // The model for every end.
};

// Whether `problem` has the outcome, and `words` in its detail.
testing::AssertionResult Is(const v1::Problem& problem, v1::Outcome outcome,
                            const std::string& words = "");
testing::AssertionResult IsFine(const v1::Problem& problem);

}  // namespace railcheck::agent

#endif  // RAILCHECK_TESTS_AGENT_TWO_HOSTS_H_
