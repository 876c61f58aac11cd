#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <chrono>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "agent/frontend/socket.h"
#include "tests/agent/frontend/loopback_agent.h"

namespace railcheck::agent {
namespace {

using testing::HasSubstr;

// Longer than a test may take: it ends only if something else ends it.
constexpr int kHourMs = 3'600'000;

v1::Endpoint Prepare(LoopbackAgent& agent, bool initiator, int connection = 1, int round = 1) {
  const v1::AgentMessage answer = agent.Ask(
      absl::StrFormat("prepare { round: %d settings { latency_samples: 50 queue_pairs: 1 } "
                      "ends { connection: %d initiator: %d frontend: true queue_pairs: 3 } }",
                      round, connection, initiator));
  const v1::Prepared::End& end = answer.prepared().ends(0);
  EXPECT_FALSE(end.has_problem()) << end.problem().detail();
  v1::Endpoint endpoint;
  EXPECT_TRUE(endpoint.ParseFromString(end.endpoint()));
  return endpoint;
}

v1::Connected::End Connect(LoopbackAgent& agent, const v1::Endpoint& peer, int connection = 1) {
  v1::ControllerMessage order;
  order.mutable_connect()->set_round(1);
  v1::Connect::End& end = *order.mutable_connect()->add_ends();
  end.set_connection(connection);
  end.set_peer(peer.SerializeAsString());
  agent.Send(std::move(order));
  return agent.Next().connected().ends(0);
}

std::string Start(const std::string& probe, int duration_ms, const std::string& more = "") {
  return absl::StrFormat(
      "start { round: 1 turn: 2 duration_us: %d grace_us: 1000000 "
      "flows { id: 7 connection: 1 probe: PROBE_%s %s } }",
      int64_t{1000} * duration_ms, probe, more);
}

v1::FlowResult Result(LoopbackAgent& agent) {
  const v1::TurnReport report = agent.Next().report();
  EXPECT_EQ(report.turn(), 2);
  EXPECT_EQ(report.flows_size(), 1);
  if (report.flows().empty()) return {};
  EXPECT_EQ(report.flows(0).id(), 7);
  return report.flows(0);
}

// Returns once the round's release has been carried out.
void Release(LoopbackAgent& agent) {
  agent.Send("release: 1");
  Prepare(agent, /*initiator=*/true, /*connection=*/1, /*round=*/2);
}

// How many of this process's sockets on the target's port have taken some payload.
int FlowingStreams(const v1::Endpoint& target) {
  constexpr int kMostDescriptors = 1024;
  constexpr int64_t kSomePayload = 20'000;
  int streams = 0;
  for (int fd = 0; fd < kMostDescriptors; ++fd) {
    sockaddr_in own{};
    socklen_t own_size = sizeof(own);
    tcp_info info{};
    socklen_t info_size = sizeof(info);
    int unread = 0;
    if (getsockname(fd, reinterpret_cast<sockaddr*>(&own), &own_size) == 0 &&
        ntohs(own.sin_port) == target.queue_pairs(0) &&
        getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &info_size) == 0 &&
        ioctl(fd, FIONREAD, &unread) == 0 &&
        static_cast<int64_t>(info.tcpi_bytes_received) - unread > kSomePayload)
      ++streams;
  }
  return streams;
}

// On a busy machine the streams can take seconds to begin.
void LetItFlow(const v1::Endpoint& target) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (FlowingStreams(target) < 3) {
    ASSERT_LT(std::chrono::steady_clock::now(), deadline) << "the streams did not begin";
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

// Connects to a target's port, at its own address or at another of the loopback netdev.
absl::StatusOr<Socket> Call(const v1::Endpoint& target, const std::string& words,
                            const std::string& at = "127.0.0.1") {
  const std::optional<SocketAddress> address = SocketAddress::FromText(at);
  if (!address) return absl::InvalidArgumentError(at);
  absl::StatusOr<Socket> socket = Socket::Bind("lo", *address);
  if (!socket.ok()) return socket;
  absl::Status status = socket->BeginConnect(address->WithPort(target.queue_pairs(0)));
  pollfd ready{.fd = socket->fd(), .events = POLLOUT};
  poll(&ready, 1, 30'000);
  status.Update(socket->Send(words).status());
  if (!status.ok()) return status;
  return socket;
}

class Pair : public testing::Test {
 protected:
  explicit Pair(const std::vector<std::string>& addresses = {"127.0.0.1"})
      : initiator_(addresses), target_(addresses) {}

  void SetUp() override {
    for (LoopbackAgent* agent : {&initiator_, &target_}) agent->Ask("survey { frontend: 'lo' }");
    caller_ = Prepare(initiator_, /*initiator=*/true);
    listener_ = Prepare(target_, /*initiator=*/false);
  }

  void ConnectBoth() {
    ASSERT_FALSE(Connect(initiator_, listener_).has_problem());
    ASSERT_FALSE(Connect(target_, caller_).has_problem());
  }

  void SendBoth(const std::string& order) {
    initiator_.Send(order);
    target_.Send(order);
  }

  void ExpectLatency(uint32_t samples) {
    const v1::FlowResult asked = Result(initiator_);
    EXPECT_FALSE(asked.has_problem()) << asked.problem().detail();
    EXPECT_EQ(asked.latency().samples(), samples);
    EXPECT_GT(asked.latency().min_ns(), 0);
    EXPECT_GE(asked.latency().p50_ns(), asked.latency().min_ns());
    EXPECT_FALSE(Result(target_).has_problem());
  }

  double ExpectRate() {
    const v1::FlowResult sent = Result(initiator_);
    EXPECT_FALSE(sent.has_problem()) << sent.problem().detail();
    EXPECT_EQ(sent.payload_bps(), 0);
    const v1::FlowResult received = Result(target_);
    EXPECT_FALSE(received.has_problem()) << received.problem().detail();
    EXPECT_GT(received.payload_bps(), 0);
    return received.payload_bps();
  }

  LoopbackAgent initiator_;
  LoopbackAgent target_;
  v1::Endpoint caller_;
  v1::Endpoint listener_;
};

TEST_F(Pair, RunsRequestsAndThenStreamsOnOneConnection) {
  const v1::Connected::End used = Connect(initiator_, listener_);
  EXPECT_EQ(used.mtu(), 9000);
  EXPECT_FALSE(used.ipv6());
  Connect(target_, caller_);
  SendBoth(Start("TCP_RR", kHourMs, "margin_us: 1000"));
  ExpectLatency(50);
  SendBoth(Start("TCP_STREAM", 600));
  ExpectRate();
}

TEST_F(Pair, SendsAndReceivesInOneTurn) {
  ConnectBoth();
  const v1::Endpoint listener = Prepare(initiator_, /*initiator=*/false, /*connection=*/2);
  Connect(initiator_, Prepare(target_, /*initiator=*/true, /*connection=*/2), /*connection=*/2);
  Connect(target_, listener, /*connection=*/2);
  SendBoth(Start("TCP_STREAM", 600, "} flows { id: 8 connection: 2 probe: PROBE_TCP_STREAM"));
  for (const auto& [agent, received] : {std::pair(&target_, 7U), std::pair(&initiator_, 8U)}) {
    const v1::TurnReport report = agent->Next().report();
    EXPECT_EQ(report.flows_size(), 2);
    for (const v1::FlowResult& flow : report.flows()) {
      EXPECT_FALSE(flow.has_problem()) << flow.problem().detail();
      EXPECT_EQ(flow.payload_bps() > 0, flow.id() == received);
    }
  }
}

TEST_F(Pair, KeepsToItsPaceUntilStoppedAndReportsAsUsual) {
  ConnectBoth();
  SendBoth(Start("TCP_STREAM", 0, "pace_bps: 1e6"));
  LetItFlow(listener_);
  SendBoth("stop { round: 1 }");
  EXPECT_LT(ExpectRate(), 2e6);
}

TEST_F(Pair, StopEndsTheWaitForAPeer) {
  ConnectBoth();
  target_.Send(Start("TCP_STREAM", kHourMs));
  target_.Send("stop { round: 1 }");
  EXPECT_EQ(Result(target_).problem().outcome(), v1::OUTCOME_STALLED);
}

TEST_F(Pair, ReleaseInMidFlowIsSilentAndThePeerSeesTheBreak) {
  ConnectBoth();
  SendBoth(Start("TCP_STREAM", kHourMs));
  LetItFlow(listener_);
  Release(initiator_);
  EXPECT_TRUE(initiator_.Silent());
  const v1::FlowResult broken = Result(target_);
  EXPECT_EQ(broken.problem().outcome(), v1::OUTCOME_COMPLETION_ERROR);
  EXPECT_EQ(broken.payload_bps(), 0);
}

TEST_F(Pair, TheEndOfTheStreamToTheControllerEndsFlowsAndListeners) {
  ConnectBoth();
  SendBoth(Start("TCP_STREAM", kHourMs));
  LetItFlow(listener_);
  target_.Disconnect();
  EXPECT_TRUE(target_.Silent());
  EXPECT_FALSE(Call(listener_, "x").ok());
  EXPECT_EQ(Result(initiator_).problem().outcome(), v1::OUTCOME_COMPLETION_ERROR);
}

TEST_F(Pair, ListensOnOneAddressAndOnlyWhileTheRoundLives) {
  ConnectBoth();
  EXPECT_TRUE(Call(listener_, "x").ok());
  EXPECT_FALSE(Call(listener_, "x", "127.0.0.2").ok());
  Release(target_);
  initiator_.Send(Start("TCP_RR", kHourMs));
  const v1::Problem problem = Result(initiator_).problem();
  EXPECT_EQ(problem.outcome(), v1::OUTCOME_STALLED);
  EXPECT_THAT(problem.detail(), HasSubstr("Connection refused"));
}

TEST_F(Pair, RefusesAWrongToken) {
  listener_.set_payload_seed(listener_.payload_seed() ^ 1);
  ConnectBoth();
  SendBoth(Start("TCP_RR", 1000));
  const v1::FlowResult refused = Result(initiator_);
  EXPECT_EQ(refused.problem().outcome(), v1::OUTCOME_STALLED);
  EXPECT_FALSE(refused.has_latency());
  EXPECT_THAT(Result(target_).problem().detail(), HasSubstr("1 with a wrong token"));
}

TEST_F(Pair, MakesANewTokenForEachConnection) {
  const v1::Endpoint other = Prepare(target_, /*initiator=*/false, /*connection=*/2);
  EXPECT_NE(other.address(), listener_.address());
  EXPECT_NE(other.payload_seed(), listener_.payload_seed());
}

TEST_F(Pair, StrangersDoNotKeepThePeerOut) {
  ConnectBoth();
  std::vector<absl::StatusOr<Socket>> strangers;
  strangers.reserve(50);
  for (int i = 0; i < 50; ++i) {
    // Most stop half way through a greeting.
    strangers.push_back(Call(listener_, std::string(i < 45 ? 3 : 100, 'x')));
    ASSERT_TRUE(strangers.back().ok());
  }
  SendBoth(Start("TCP_RR", kHourMs));
  ExpectLatency(50);
}

TEST_F(Pair, EitherEndAloneStalls) {
  ConnectBoth();
  target_.Send(Start("TCP_STREAM", 100));
  const v1::Problem unvisited = Result(target_).problem();
  EXPECT_EQ(unvisited.outcome(), v1::OUTCOME_STALLED);
  EXPECT_THAT(unvisited.detail(), HasSubstr("0 of 3 TCP connections reached 127.0.0.1"));
  initiator_.Send(Start("TCP_RR", 100));
  EXPECT_EQ(Result(initiator_).problem().outcome(), v1::OUTCOME_STALLED);
}

// As on a path that drops all but small packets.
TEST_F(Pair, StreamsThatConnectAndDeliverNothingStall) {
  ConnectBoth();
  target_.Send(Start("TCP_STREAM", 500));
  const std::string greeting = absl::StrFormat("%016x%016x%02x", listener_.address(),
                                               listener_.payload_seed(), +v1::PROBE_TCP_STREAM);
  const absl::StatusOr<Socket> mute[] = {Call(listener_, greeting), Call(listener_, greeting),
                                         Call(listener_, greeting)};
  const v1::Problem problem = Result(target_).problem();
  EXPECT_EQ(problem.outcome(), v1::OUTCOME_STALLED);
  EXPECT_THAT(problem.detail(), HasSubstr("3 of 3 TCP streams connected"));
}

TEST_F(Pair, RefusesOrdersThatCannotWork) {
  EXPECT_THAT(
      initiator_.Ask("prepare { round: 1 ends { connection: 5 frontend: true queue_pairs: 257 } }")
          .prepared()
          .ends(0)
          .problem()
          .detail(),
      HasSubstr("1 to 256 TCP streams"));
  target_.Send(Start("TCP_RR", kHourMs));
  EXPECT_THAT(Result(target_).problem().detail(), HasSubstr("not connected"));
  Connect(target_, caller_);
  target_.Send(Start("WRITE_BW", kHourMs));
  EXPECT_THAT(Result(target_).problem().detail(), HasSubstr("only TCP probes"));
  target_.Send(Start("TCP_RR", kHourMs));
  target_.Send(Start("TCP_STREAM", kHourMs));
  EXPECT_THAT(Result(target_).problem().detail(), HasSubstr("running another probe"));
  EXPECT_THAT(Connect(initiator_, caller_).problem().detail(), HasSubstr("not a frontend's"));
}

class Ipv6Pair : public Pair {
 protected:
  Ipv6Pair() : Pair({"::1", "127.0.0.1"}) {}

  void SetUp() override {
    Pair::SetUp();
    if (listener_.gids_size() < 2) GTEST_SKIP() << "this machine's loopback has no IPv6";
  }
};

TEST_F(Ipv6Pair, PrefersIpv4) {
  EXPECT_FALSE(Connect(initiator_, listener_).ipv6());
  EXPECT_FALSE(Connect(target_, caller_).ipv6());
  SendBoth(Start("TCP_RR", kHourMs));
  ExpectLatency(50);
}

TEST_F(Ipv6Pair, UsesIpv6IfOneEndHasNothingElse) {
  LoopbackAgent modern({"::1"});
  modern.Ask("survey { frontend: 'lo' }");
  EXPECT_TRUE(Connect(target_, Prepare(modern, /*initiator=*/true)).ipv6());
  EXPECT_TRUE(Connect(modern, listener_).ipv6());
  EXPECT_FALSE(Call(listener_, "x").ok());
  for (LoopbackAgent* agent : {&modern, &target_}) agent->Send(Start("TCP_RR", kHourMs));
  EXPECT_EQ(Result(modern).latency().samples(), 50);
}

TEST_F(Pair, NeedsACommonAddressFamily) {
  listener_.mutable_gids(0)->set_address(std::string(15, '\0') + '\1');
  const v1::Problem problem = Connect(initiator_, listener_).problem();
  EXPECT_EQ(problem.outcome(), v1::OUTCOME_NO_GID);
  EXPECT_THAT(problem.detail(), HasSubstr("lo has 127.0.0.1 and its peer has ::1"));
}

}  // namespace
}  // namespace railcheck::agent
