#include "tests/agent/two_hosts.h"

#include <google/protobuf/text_format.h>

#include <chrono>
#include <cstdlib>
#include <fstream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace railcheck::agent {
namespace {

constexpr std::chrono::seconds kPatience(30);

template <typename Message>
auto FirstFlow(const Message& message) {
  EXPECT_EQ(message.report().flows_size(), 1);
  return message.report().flows().empty() ? v1::FlowResult() : message.report().flows(0);
}

}  // namespace

FakeSysfs::FakeSysfs() {
  std::string name = std::filesystem::temp_directory_path() / "railcheck-sysfs-XXXXXX";
  EXPECT_NE(mkdtemp(name.data()), nullptr);
  root_ = name;
}

FakeSysfs::~FakeSysfs() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

void FakeSysfs::Write(const std::string& path, const std::string& line) const {
  std::filesystem::create_directories((root_ / path).parent_path());
  std::ofstream(root_ / path) << line << "\n";
}

void FakeSysfs::Link(const std::string& path, const std::string& target) const {
  std::filesystem::create_directories((root_ / path).parent_path());
  std::filesystem::create_directories(root_ / target);
  std::filesystem::create_symlink(root_ / target, root_ / path);
}

TestAgent::TestAgent(FakeFabric& fabric, int number, std::shared_ptr<Kernel> kernel)
    : verbs(FakeVerbs::Create(fabric)),
      host(*verbs,
           {"mlx5_*", Sysfs(sysfs.root()), [this] { return default_routes; }, std::move(kernel)}),
      dispatcher(host, [this](v1::AgentMessage message) {
        const std::lock_guard lock(mutex_);
        inbox_.push_back(std::move(message));
        arrived_.notify_one();
      }) {
  for (int rail = 0; rail < 2; ++rail) {
    const std::string link_local = absl::StrCat("fe80::", number, ":", rail);
    const std::string ipv4 = absl::StrCat("10.", rail, ".", number, ".1");
    verbs->nics[absl::StrCat("mlx5_", rail)].gids = {
        {0, link_local, false}, {1, link_local}, {2, ipv4, false}, {3, ipv4}};
  }
}

void TestAgent::Send(v1::ControllerMessage message) {
  if (message.epoch() == 0) message.set_epoch(1);
  if (message.run() == 0) message.set_run(1);
  dispatcher.Handle(message);
}

void TestAgent::Send(const std::string& text_proto) {
  v1::ControllerMessage message;
  ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(text_proto, &message));
  Send(message);
}

v1::AgentMessage TestAgent::Next() {
  std::unique_lock lock(mutex_);
  if (!arrived_.wait_for(lock, kPatience, [this] { return !inbox_.empty(); })) {
    ADD_FAILURE() << "the agent did not answer";
    return {};
  }
  v1::AgentMessage message = std::move(inbox_.front());
  inbox_.pop_front();
  return message;
}

bool TestAgent::Silent() {
  const std::lock_guard lock(mutex_);
  return inbox_.empty();
}

TwoHosts::TwoHosts(std::shared_ptr<Kernel> kernel_of_a) : a_(fabric_, 1, std::move(kernel_of_a)) {
  settings_.set_message_size(8192);
  settings_.set_queue_depth(4);
  settings_.set_queue_pairs(2);
  settings_.set_mtu(4096);
  settings_.set_ack_timeout(16);
  settings_.set_relaxed_ordering(true);
  settings_.set_latency_samples(20);
}

void TwoHosts::TearDown() {
  for (TestAgent* agent : {&a_, &b_}) {
    agent->Send("end_run: true");
    EXPECT_TRUE(agent->verbs->live == FakeVerbs::Objects()) << "verbs objects outlived the run";
    EXPECT_TRUE(agent->Silent()) << agent->Next().DebugString();
  }
  EXPECT_EQ(fabric_.violations, std::vector<std::string>());
}

Both<v1::Surveyed> TwoHosts::Survey() {
  for (TestAgent* agent : {&a_, &b_}) {
    agent->Send("survey { rails { selector: 'mlx5_0' } rails { rail: 1 selector: 'mlx5_1' } }");
  }
  return {a_.Next().surveyed(), b_.Next().surveyed()};
}

Both<v1::Prepared> TwoHosts::Prepare(uint32_t round, const std::vector<uint32_t>& connections) {
  for (TestAgent* agent : {&a_, &b_}) {
    v1::ControllerMessage message;
    v1::Prepare& prepare = *message.mutable_prepare() = prepare_;
    prepare.set_round(round);
    for (const uint32_t connection : connections) {
      v1::Prepare::End& end = *prepare.add_ends() = end_;
      end.set_connection(connection);
      end.set_rail(connection % 2);
      // Connections 2 and 3 run the other way.
      end.set_initiator((agent == &a_) == (connection % 4 < 2));
      end.set_flow_label(agent == &a_ ? 0xfffff : 0x222);
    }
    agent->Send(message);
  }
  return {a_.Next().prepared(), b_.Next().prepared()};
}

v1::ControllerMessage TwoHosts::ConnectTo(const v1::Prepared& peer) {
  v1::ControllerMessage message;
  message.mutable_connect()->set_round(peer.round());
  for (const v1::Prepared::End& prepared : peer.ends()) {
    EXPECT_TRUE(IsFine(prepared.problem()));
    v1::Connect::End& end = *message.mutable_connect()->add_ends();
    end.set_connection(prepared.connection());
    end.set_peer(prepared.endpoint());
  }
  return message;
}

Both<v1::Connected> TwoHosts::Connect(const Both<v1::Prepared>& prepared) {
  a_.Send(ConnectTo(prepared.b));
  b_.Send(ConnectTo(prepared.a));
  return {a_.Next().connected(), b_.Next().connected()};
}

Both<v1::Connected::End> TwoHosts::Establish() {
  Survey();
  const Both<v1::Connected> connected = Connect(Prepare(1));
  return {connected.a.ends().at(0), connected.b.ends().at(0)};
}

v1::ControllerMessage TwoHosts::StartOf(v1::Probe probe, uint64_t duration_us, uint32_t round) {
  v1::ControllerMessage message;
  v1::Start& start = *message.mutable_start();
  start.set_round(round);
  start.set_duration_us(duration_us);
  start.set_grace_us(kShortUs);
  start.add_flows()->set_probe(probe);
  return message;
}

Both<v1::FlowResult> TwoHosts::Run(v1::Probe probe, uint32_t round) {
  const bool latency = probe == v1::PROBE_WRITE_LAT || probe == v1::PROBE_READ_LAT;
  const v1::ControllerMessage start = StartOf(probe, latency ? kLongUs : kShortUs, round);
  a_.Send(start);
  // Only the ping-pong needs its target's software. The others' targets check what has landed.
  if (probe == v1::PROBE_WRITE_LAT) b_.Send(start);
  const v1::FlowResult initiator = FirstFlow(a_.Next());
  if (probe != v1::PROBE_WRITE_LAT) b_.Send(start);
  return {initiator, FirstFlow(b_.Next())};
}

void TwoHosts::ExpectAllProbesPass(uint32_t round) {
  for (const v1::Probe probe :
       {v1::PROBE_WRITE_LAT, v1::PROBE_READ_LAT, v1::PROBE_WRITE_BW, v1::PROBE_READ_BW}) {
    SCOPED_TRACE(v1::Probe_Name(probe));
    const Both<v1::FlowResult> result = Run(probe, round);
    EXPECT_TRUE(IsFine(result.a.problem()));
    EXPECT_TRUE(IsFine(result.b.problem()));
    EXPECT_FALSE(result.b.payload_missing());
    EXPECT_TRUE(result.a.payload_bps() > 0 ||
                result.a.latency().samples() == settings_.latency_samples());
  }
}

void TwoHosts::Change(const std::function<void()>& change) {
  const std::lock_guard lock(fabric_.mutex);
  change();
  fabric_.changed.notify_all();
}

void TwoHosts::WaitUntil(const std::function<bool()>& condition) {
  std::unique_lock lock(fabric_.mutex);
  EXPECT_TRUE(fabric_.changed.wait_for(lock, kPatience, condition));
}

testing::AssertionResult Is(const v1::Problem& problem, v1::Outcome outcome,
                            const std::string& words) {
  if (problem.outcome() == outcome && absl::StrContains(problem.detail(), words)) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "the problem is {" << problem.ShortDebugString() << "}";
}

testing::AssertionResult IsFine(const v1::Problem& problem) {
  return Is(problem, v1::OUTCOME_UNSPECIFIED);
}

}  // namespace railcheck::agent
