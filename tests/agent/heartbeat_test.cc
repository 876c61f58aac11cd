// Heartbeats: the log by itself in made-up time, and the flows through the agent's protocol.
#include "agent/probe/heartbeat_log.h"
#include "common/proto_text.h"
#include "tests/agent/two_hosts.h"

namespace railcheck::agent {
namespace {

constexpr int64_t kMs = 1000;
constexpr int64_t kInterval = 10 * kMs;

class HeartbeatLogTest : public testing::Test {
 protected:
  // These arrive on time, at a target that is looking.
  void Arrive(int first, int last) {
    for (int number = first; number <= last; ++number) {
      log_.FoundNothing(number * kInterval);
      log_.Found(number, number * kInterval, number * kInterval);
    }
  }
  // These are all found at `now`.
  void FindTogether(int first, int last, int64_t now) {
    for (int number = first; number <= last; ++number) log_.Found(number, number * kInterval, now);
  }
  std::string Report() const { return ProtoLine(log_.Report()); }

  HeartbeatLog log_{kInterval, /*capacity=*/100};
};

TEST_F(HeartbeatLogTest, TimesAnOutage) {
  Arrive(0, 9);
  Arrive(210, 219);
  EXPECT_EQ(Report(), "count: 20 lost: 200 silences { start_us: 100000 length_us: 2000000 }");
}

TEST_F(HeartbeatLogTest, SeesThatTheFirstWereMissed) {
  Arrive(30, 39);
  EXPECT_EQ(Report(), "count: 10 lost: 30 silences { length_us: 300000 }");
}

TEST_F(HeartbeatLogTest, LeavesATrailingSilenceOpenAfterAQuarterOfASecond) {
  Arrive(0, 9);
  log_.FoundNothing(339 * kMs);
  EXPECT_EQ(Report(), "count: 10");
  log_.FoundNothing(340 * kMs);
  EXPECT_EQ(Report(), "count: 10 silences { start_us: 100000 length_us: 240000 open: true }");
}

TEST_F(HeartbeatLogTest, IsOneOpenSilenceIfNothingCame) {
  log_.FoundNothing(900 * kMs);
  EXPECT_EQ(Report(), "silences { length_us: 900000 open: true }");
}

TEST_F(HeartbeatLogTest, ALateSenderMakesNoSilence) {
  log_.FoundNothing(700 * kMs);
  log_.Found(0, 0, 700 * kMs);
  log_.FoundNothing(2700 * kMs);
  log_.Found(1, 2000 * kMs, 2700 * kMs);
  EXPECT_EQ(Report(), "count: 2");
}

TEST_F(HeartbeatLogTest, ALateTargetNeitherMakesNorStretchesOne) {
  Arrive(0, 9);
  FindTogether(10, 49, 900 * kMs);
  FindTogether(52, 89, 900 * kMs);
  EXPECT_EQ(Report(), "count: 88 lost: 2 silences { start_us: 500000 length_us: 20000 }");
  EXPECT_FALSE(log_.was_deaf());
}

TEST_F(HeartbeatLogTest, ATargetThatWasAwayTooLongBlamesItself) {
  Arrive(0, 9);
  FindTogether(10, 109, 4999 * kMs);
  Arrive(500, 509);
  EXPECT_EQ(Report(), "count: 120");
  EXPECT_TRUE(log_.was_deaf());
}

TEST_F(HeartbeatLogTest, ASenderThatStartedLongBeforeLosesNothing) {
  FindTogether(0, 99, 0);
  log_.FoundNothing(0);
  log_.Found(300, 300 * kInterval, kInterval);
  EXPECT_EQ(Report(), "count: 101");
  EXPECT_FALSE(log_.was_deaf());
}

TEST_F(HeartbeatLogTest, HeldAndThenLostIsOneSilence) {
  Arrive(0, 9);
  log_.FoundNothing(2100 * kMs);
  FindTogether(10, 25, 2100 * kMs);
  EXPECT_EQ(Report(), "count: 26 silences { start_us: 100000 length_us: 2000000 }");
  Arrive(210, 210);
  EXPECT_EQ(Report(), "count: 27 lost: 184 silences { start_us: 100000 length_us: 2000000 }");
}

TEST_F(HeartbeatLogTest, AnOvertakenHeartbeatIsNotLost) {
  Arrive(0, 0);
  Arrive(2, 2);
  log_.Found(1, kInterval, 2 * kInterval);
  EXPECT_EQ(log_.Report().lost(), 0);
}

TEST_F(HeartbeatLogTest, KeepsTheSixteenLongestInOrderAndAnyOpenOne) {
  int number = 0;
  Arrive(number, number);
  for (int missed = 100; missed > 60; --missed) {
    number += missed + 1;
    Arrive(number, number);
  }
  v1::Heartbeats report = log_.Report();
  ASSERT_EQ(report.silences_size(), 16);
  for (int i = 0; i < 16; ++i) EXPECT_EQ(report.silences(i).length_us(), (100 - i) * kInterval);
  log_.FoundNothing(number * kInterval + 300 * kMs);
  report = log_.Report();
  ASSERT_EQ(report.silences_size(), 16);
  EXPECT_TRUE(report.silences(15).open());
}

class Heartbeats : public TwoHosts {
 protected:
  Heartbeats() { end_.set_unreliable(true); }

  static v1::ControllerMessage Beat(uint64_t duration_us = 0) {
    v1::ControllerMessage start = StartOf(v1::PROBE_HEARTBEAT, duration_us);
    start.mutable_start()->mutable_flows(0)->set_interval_us(2'000);
    return start;
  }
  void Begin() {
    Establish();
    for (TestAgent* agent : {&b_, &a_}) agent->Send(Beat());
    AwaitArrivals();
  }
  void AwaitMore(const uint64_t& counter, uint64_t more) {
    uint64_t goal = 0;
    Change([&] { goal = counter + more; });
    WaitUntil([&] { return counter >= goal; });
  }
  void AwaitArrivals() { AwaitMore(b_.nic().sends_received, 5); }
  static v1::FlowResult Stop(TestAgent& agent) {
    agent.Send("stop { round: 1 }");
    v1::TurnReport report = agent.Next().report();
    while (report.interim()) report = agent.Next().report();
    EXPECT_TRUE(IsFine(report.flows(0).problem()));
    return report.flows(0);
  }
  Both<v1::Heartbeats> End() { return {Stop(a_).heartbeats(), Stop(b_).heartbeats()}; }
};

TEST_F(Heartbeats, FillThePathMtuAndKeepTheirFlowLabel) {
  b_.nic().mtu = IBV_MTU_1024;
  Begin();
  AwaitMore(b_.nic().sends_received, 520);  // Every receive is used again.
  const auto [sent, received] = End();
  EXPECT_EQ(received.count(), sent.count());
  EXPECT_EQ(received.lost(), 0);
  EXPECT_FALSE(sent.unpinned() || received.unpinned());
  EXPECT_EQ(a_.nic().last_send_bytes, 1024);
  EXPECT_EQ(a_.nic().connected.at(0).ah_attr.grh.flow_label, 0xfffff);
}

TEST_F(Heartbeats, AreUnpinnedDatagramsIfEitherEndLacksUc) {
  b_.nic().has_uc = false;
  Begin();
  const auto [sent, received] = End();
  EXPECT_EQ(received.count(), sent.count());
  EXPECT_TRUE(sent.unpinned() && received.unpinned());
}

TEST_F(Heartbeats, MakeNoUcQueuePairOnIonicThoughItCanBeCreated) {
  a_.sysfs.Link("class/infiniband/mlx5_0/device/driver", "bus/pci/drivers/mlx5_core");
  b_.sysfs.Link("class/infiniband/mlx5_0/device/driver", "bus/pci/drivers/ionic");
  Survey();
  Prepare(1);
  Change([&] {
    EXPECT_EQ(a_.verbs->live.qps, 2);  // UD and UC.
    EXPECT_EQ(b_.verbs->live.qps, 1);
  });
}

TEST_F(Heartbeats, OutliveAnOutage) {
  Begin();
  Change([&] { a_.nic().loses_sends = true; });
  AwaitMore(a_.nic().requests, 40);
  Change([&] { a_.nic().loses_sends = false; });
  AwaitArrivals();
  const auto [sent, received] = End();
  EXPECT_GE(received.lost(), 40);
  EXPECT_EQ(received.count() + received.lost(), sent.count());
  ASSERT_GE(received.silences_size(), 1);
  EXPECT_FALSE(received.silences(0).open());
}

TEST_F(Heartbeats, OutliveAQueuePairThatFailsWithItsLink) {
  Begin();
  Change([&] {
    a_.nic().fails_with = IBV_WC_LOC_QP_OP_ERR;
    a_.nic().rtr_error = ENETUNREACH;
  });
  WaitUntil([&] { return a_.nic().rtr_calls > 3; });
  Change([&] {
    a_.nic().fails_with = IBV_WC_SUCCESS;
    a_.nic().rtr_error = 0;
  });
  AwaitArrivals();
  const auto [sent, received] = End();
  EXPECT_GE(received.lost(), 3);
  EXPECT_EQ(received.count() + received.lost(), sent.count());
}

TEST_F(Heartbeats, AFaultOfTheSendersHostIsAProblem) {
  a_.nic().fails_with = IBV_WC_LOC_PROT_ERR;
  Establish();
  a_.Send(Beat());
  EXPECT_TRUE(Is(a_.Next().report().flows(0).problem(), v1::OUTCOME_COMPLETION_ERROR, "status 4"));
}

TEST_F(Heartbeats, WithAnotherSeedAreNotCounted) {
  b_.nic().corrupts_offset = 3;
  Begin();
  EXPECT_EQ(End().b.count(), 0);
}

TEST_F(Heartbeats, HearingNothingIsASilenceAndNoProblem) {
  Establish();
  b_.Send(Beat(300'000));
  const v1::FlowResult result = b_.Next().report().flows(0);
  EXPECT_TRUE(IsFine(result.problem()));
  ASSERT_EQ(result.heartbeats().silences_size(), 1);
  EXPECT_TRUE(result.heartbeats().silences(0).open());
}

TEST_F(Heartbeats, InterimReportsHoldAllSoFar) {
  Establish();
  a_.Send(Beat());
  AwaitArrivals();
  const uint64_t sent = Stop(a_).heartbeats().count();
  v1::ControllerMessage start = Beat();
  start.mutable_start()->set_interim_us(2'000);
  b_.Send(start);
  b_.Next();
  for (int i = 0; i < 3; ++i) EXPECT_EQ(b_.Next().report().flows(0).heartbeats().count(), sent);
  Stop(b_);
}

TEST_F(Heartbeats, NeedAnInterval) {
  Establish();
  a_.Send(StartOf(v1::PROBE_HEARTBEAT, kShortUs));
  EXPECT_TRUE(Is(a_.Next().report().flows(0).problem(), v1::OUTCOME_SETUP_ERROR, "interval"));
}

}  // namespace
}  // namespace railcheck::agent
