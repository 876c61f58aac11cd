// Running probes, through the agent's protocol.
#include <chrono>
#include <ctime>
#include <set>

#include "common/proto_text.h"
#include "tests/agent/two_hosts.h"

namespace railcheck::agent {
namespace {

// Each of these runs with polling and with completion events.
class Probes : public TwoHosts, public testing::WithParamInterface<bool> {
 protected:
  Probes() { settings_.set_event_completion(GetParam()); }

  v1::FlowResult RunAlone(const v1::ControllerMessage& start) {
    a_.Send(start);
    return a_.Next().report().flows().at(0);
  }

  // Skips interim reports.
  static v1::TurnReport FinalReport(TestAgent& agent) {
    v1::TurnReport report = agent.Next().report();
    while (report.interim()) report = agent.Next().report();
    return report;
  }
};
INSTANTIATE_TEST_SUITE_P(Completion, Probes, testing::Bool(),
                         [](const auto& mode) { return mode.param ? "Event" : "Poll"; });

using Orders = TwoHosts;

TEST_P(Probes, ShareQueuePairsInAnyOrder) {
  settings_.set_latency_samples(300);  // The sequence byte wraps.
  Establish();
  for (const v1::Probe probe : {v1::PROBE_READ_BW, v1::PROBE_WRITE_BW}) {
    const auto result = Run(probe);
    EXPECT_TRUE(IsFine(result.a.problem()));
    EXPECT_EQ(result.a.queue_pair_messages_size(), 2);
  }
  for (const v1::Probe probe : {v1::PROBE_READ_LAT, v1::PROBE_WRITE_LAT}) {
    const v1::Latency latency = Run(probe).a.latency();
    EXPECT_EQ(latency.samples(), 300);
    EXPECT_GT(latency.min_ns(), 0);
    EXPECT_LE(latency.p50_ns(), latency.max_ns());
  }
}

TEST_P(Probes, WorkWithOneByteAndADepthOfOne) {
  settings_.set_message_size(1);
  settings_.set_queue_depth(1);
  Establish();
  ExpectAllProbesPass();
}

TEST_P(Probes, PostChainsAndSignalTheLastOfEach) {
  settings_.set_message_size(64);
  settings_.set_queue_depth(128);
  Establish();
  EXPECT_TRUE(IsFine(Run(v1::PROBE_WRITE_BW).a.problem()));
  EXPECT_EQ(a_.nic().requests, 32 * a_.nic().doorbells);
  EXPECT_EQ(a_.nic().signalled, a_.nic().doorbells);
}

TEST_P(Probes, FindCorruptionWhereItLands) {
  a_.nic().corrupts_offset = b_.nic().corrupts_offset = 1;
  Establish();
  const auto echo = Run(v1::PROBE_WRITE_LAT);
  EXPECT_TRUE(Is(echo.a.problem(), v1::OUTCOME_CORRUPT, "offset 1"));
  EXPECT_TRUE(Is(echo.b.problem(), v1::OUTCOME_CORRUPT, "offset 1"));
  EXPECT_TRUE(Is(Run(v1::PROBE_READ_LAT).a.problem(), v1::OUTCOME_CORRUPT, "offset 1"));
  Change([&] { a_.nic().corrupts_offset = b_.nic().corrupts_offset = 8191; });
  EXPECT_TRUE(Is(Run(v1::PROBE_WRITE_BW).b.problem(), v1::OUTCOME_CORRUPT, "offset 8191"));
  EXPECT_TRUE(Is(Run(v1::PROBE_READ_BW).a.problem(), v1::OUTCOME_CORRUPT, "offset 8191"));
}

TEST_P(Probes, BehindASmallSwitchMtuOnlyLargeMessagesStall) {
  a_.nic().longest_packet = 1442;
  Establish();
  EXPECT_TRUE(IsFine(Run(v1::PROBE_WRITE_LAT).a.problem()));
  EXPECT_TRUE(IsFine(Run(v1::PROBE_READ_LAT).a.problem()));
  const auto write = Run(v1::PROBE_WRITE_BW);
  EXPECT_TRUE(Is(write.a.problem(), v1::OUTCOME_STALLED, "2 of 2 queue pairs"));
  EXPECT_TRUE(IsFine(write.b.problem()));
  EXPECT_TRUE(write.b.payload_missing());
  EXPECT_TRUE(Is(Run(v1::PROBE_READ_BW).a.problem(), v1::OUTCOME_SKIPPED));
}

TEST_P(Probes, ATargetFindsLateWritesWhenItLooksAgain) {
  Establish();
  const auto look = [&] {
    b_.Send(StartOf(v1::PROBE_WRITE_BW, 1000));
    const v1::FlowResult result = b_.Next().report().flows().at(0);
    EXPECT_TRUE(IsFine(result.problem()));
    return result.payload_missing();
  };
  EXPECT_TRUE(look());
  EXPECT_TRUE(IsFine(Run(v1::PROBE_WRITE_BW).a.problem()));
  EXPECT_FALSE(look());
}

TEST_P(Probes, AStuckQueuePairDoesNotWaitOutItsGrace) {
  a_.nic().delivers = 0;
  Establish();
  v1::ControllerMessage start = StartOf(v1::PROBE_WRITE_BW, kShortUs);
  start.mutable_start()->set_grace_us(3'600'000'000);
  EXPECT_TRUE(Is(RunAlone(start).problem(), v1::OUTCOME_STALLED));
}

TEST_P(Probes, ReportTheFirstFailureAndNotItsFlushes) {
  settings_.set_queue_depth(128);
  a_.nic().fails_with = IBV_WC_LOC_PROT_ERR;
  Establish();
  const v1::Problem problem = Run(v1::PROBE_WRITE_BW).a.problem();
  EXPECT_TRUE(Is(problem, v1::OUTCOME_COMPLETION_ERROR, "status 4"));
  EXPECT_TRUE(Is(problem, v1::OUTCOME_COMPLETION_ERROR, "0x51"));
  EXPECT_TRUE(Is(Run(v1::PROBE_READ_LAT).a.problem(), v1::OUTCOME_SKIPPED));
}

TEST_P(Probes, APeerThatDiesMidProbeExhaustsTheRetries) {
  Establish();
  a_.Send(StartOf(v1::PROBE_READ_BW, kLongUs));
  WaitUntil([&] { return a_.nic().requests > 20; });
  b_.Send("end_run: true");
  EXPECT_TRUE(Is(a_.Next().report().flows(0).problem(), v1::OUTCOME_RETRY_EXCEEDED));
}

TEST_P(Probes, OnlyAnInitiatorStalls) {
  a_.nic().delivers = 0;
  Establish();
  const v1::ControllerMessage start = StartOf(v1::PROBE_WRITE_LAT, kShortUs);
  EXPECT_TRUE(Is(RunAlone(start).problem(), v1::OUTCOME_STALLED));
  b_.Send(start);
  EXPECT_TRUE(IsFine(b_.Next().report().flows(0).problem()));
  Connect(Prepare(2));
  EXPECT_TRUE(
      Is(RunAlone(StartOf(v1::PROBE_READ_LAT, kShortUs, 2)).problem(), v1::OUTCOME_STALLED));
}

TEST_P(Probes, APingWaitsForATargetThatStartsLate) {
  Establish();
  a_.Send(StartOf(v1::PROBE_WRITE_LAT, kLongUs));
  WaitUntil([&] { return a_.nic().requests == 1; });
  b_.Send(StartOf(v1::PROBE_WRITE_LAT, kLongUs));
  EXPECT_EQ(a_.Next().report().flows(0).latency().samples(), 20);
  EXPECT_TRUE(IsFine(b_.Next().report().flows(0).problem()));
}

TEST_P(Probes, AFigureStandsThoughTheQueueDoesNotDrain) {
  a_.nic().delivers = 100;
  Establish();
  a_.Send(StartOf(v1::PROBE_WRITE_BW, /*duration_us=*/0));
  WaitUntil([&] { return a_.nic().requests > 100; });
  a_.Send("stop { round: 1 }");
  const v1::FlowResult result = a_.Next().report().flows(0);
  EXPECT_TRUE(IsFine(result.problem()));
  EXPECT_EQ(result.queue_pair_messages(0) + result.queue_pair_messages(1), 100);
  EXPECT_TRUE(Is(Run(v1::PROBE_READ_BW).a.problem(), v1::OUTCOME_SKIPPED));
}

TEST_P(Probes, APacedFlowKeepsGoingAndNeverGetsAhead) {
  constexpr int kMessagesPerSecond = 1000;
  Establish();
  v1::ControllerMessage start = StartOf(v1::PROBE_WRITE_BW, /*duration_us=*/0);
  start.mutable_start()->mutable_flows(0)->set_pace_bps(kMessagesPerSecond * 8192 * 8);
  const auto began = std::chrono::steady_clock::now();
  a_.Send(start);
  WaitUntil([&] { return a_.nic().requests > 100; });
  a_.Send("stop { round: 1 }");
  EXPECT_TRUE(IsFine(a_.Next().report().flows(0).problem()));
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - began;
  EXPECT_LE(a_.nic().requests, 1 + 1.01 * kMessagesPerSecond * elapsed.count());
}

TEST_P(Probes, ManyFlowsRunUntilStoppedAndReportTogether) {
  Survey();
  Connect(Prepare(1, {0, 1, 2, 3}));
  v1::ControllerMessage message;
  v1::Start& start = *message.mutable_start();
  start.set_round(1);
  start.set_turn(7);
  start.set_grace_us(kLongUs);
  start.set_interim_us(5'000);
  for (uint32_t connection = 0; connection < 4; ++connection) {
    v1::Start::Flow& flow = *start.add_flows();
    flow.set_id(10 + connection);
    flow.set_connection(connection);
    flow.set_probe(v1::PROBE_WRITE_BW);
  }
  for (TestAgent* agent : {&a_, &b_}) agent->Send(message);
  for (int i = 0; i < 3; ++i) {
    const v1::TurnReport interim = a_.Next().report();
    EXPECT_TRUE(interim.interim());
    EXPECT_EQ(interim.flows_size(), 4);
  }
  for (TestAgent* agent : {&a_, &b_}) {
    agent->Send("stop { round: 1 }");
    const v1::TurnReport report = FinalReport(*agent);
    EXPECT_EQ(report.turn(), 7);
    EXPECT_EQ(report.counters_size(), 2);
    std::set<uint32_t> ids;
    for (const v1::FlowResult& flow : report.flows()) {
      EXPECT_TRUE(IsFine(flow.problem()));
      ids.insert(flow.id());
    }
    EXPECT_EQ(ids, (std::set<uint32_t>{10, 11, 12, 13}));
  }
}

TEST_P(Probes, AFatalEventFailsItsFlows) {
  Establish();
  b_.Send(StartOf(v1::PROBE_WRITE_BW, kLongUs));
  b_.verbs->Raise(IBV_EVENT_QP_ACCESS_ERR);
  EXPECT_TRUE(Is(b_.Next().report().flows(0).problem(), v1::OUTCOME_COMPLETION_ERROR, "fatal"));
  Connect(Prepare(2));
  a_.Send(StartOf(v1::PROBE_WRITE_LAT, kLongUs, 2));
  a_.verbs->Raise(IBV_EVENT_DEVICE_FATAL);
  EXPECT_TRUE(Is(a_.Next().report().flows(0).problem(), v1::OUTCOME_COMPLETION_ERROR));
  EXPECT_TRUE(Is(Prepare(3).a.ends(0).problem(), v1::OUTCOME_NO_DEVICE));
}

TEST_P(Probes, AReleaseMidProbeEndsItUnreported) {
  Establish();
  a_.Send(StartOf(v1::PROBE_WRITE_BW, /*duration_us=*/0));
  WaitUntil([&] { return a_.nic().requests > 20; });
  a_.Send("release: 1");
  WaitUntil([&] { return a_.verbs->live.qps == 0 && a_.verbs->live.cqs == 0; });
  Connect(Prepare(2));
  ExpectAllProbesPass(2);
}

TEST_P(Probes, TheRunMayEndMidProbe) {
  Establish();
  a_.Send(StartOf(v1::PROBE_READ_BW, kLongUs));
  b_.Send(StartOf(v1::PROBE_READ_BW, kLongUs));
  WaitUntil([&] { return a_.nic().requests > 20; });
}

TEST_F(Orders, APollingWorkerSleepsWhenItHasOnlyTargets) {
  Establish();
  const std::clock_t before = std::clock();
  b_.Send(StartOf(v1::PROBE_WRITE_BW, 300'000));
  b_.Next();
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 10);
}

TEST_F(Orders, CountersCoverTheTurn) {
  const std::string counter = "class/infiniband/mlx5_0/ports/1/hw_counters/packet_seq_err";
  a_.sysfs.Write(counter, "40");
  Establish();
  a_.Send(StartOf(v1::PROBE_WRITE_BW, /*duration_us=*/0));
  WaitUntil([&] { return a_.nic().requests > 0; });
  a_.sysfs.Write(counter, "42");
  a_.Send("stop { round: 1 }");
  EXPECT_EQ(ProtoLine(a_.Next().report().counters(0)), "sequence_errors: 2");
}

class OneTimeout : public TwoHosts {
 protected:
  // What is reported when `counter` rises by one during a probe.
  uint64_t Reported(const std::string& counter, v1::Probe probe) {
    const std::string file = "class/infiniband/mlx5_0/ports/1/hw_counters/" + counter;
    a_.sysfs.Write(file, "0");
    settings_.set_ack_timeout(31);  // Hours, so that no wait comes near it.
    Establish();
    a_.Send(StartOf(probe, /*duration_us=*/0));
    WaitUntil([&] { return a_.nic().requests > 0; });
    a_.sysfs.Write(file, "1");
    a_.Send("stop { round: 1 }");
    return a_.Next().report().counters(0).timeouts();
  }
};

TEST_F(OneTimeout, OfSoftRoceIsNoLossIfNoWriteWaitedForIt) {
  EXPECT_EQ(Reported("completer_retry_err", v1::PROBE_WRITE_BW), 0);
}

TEST_F(OneTimeout, OfSoftRoceCountsIfAWriteWasNotAcknowledged) {
  a_.nic().delivers = 0;
  EXPECT_EQ(Reported("completer_retry_err", v1::PROBE_WRITE_BW), 1);
}

TEST_F(OneTimeout, OfSoftRoceCountsInARead) {
  EXPECT_EQ(Reported("completer_retry_err", v1::PROBE_READ_BW), 1);
}

TEST_F(OneTimeout, OfAnotherNicAlwaysCounts) {
  EXPECT_EQ(Reported("roce_adp_retrans", v1::PROBE_WRITE_BW), 1);
}

TEST_F(Orders, OfAnotherRunOrEpochAreDropped) {
  a_.Send("prepare { round: 1 }");
  Establish();
  a_.Send("epoch: 2 release: 1 prepare { round: 2 }");
  a_.Send("run: 2 end_run: true");
  ExpectAllProbesPass();
}

TEST_F(Orders, ASurveyEndsTheRunBefore) {
  Establish();
  a_.Send(StartOf(v1::PROBE_WRITE_BW, /*duration_us=*/0));
  a_.Send("epoch: 5 run: 6 survey {}");
  v1::AgentMessage answer = a_.Next();
  ASSERT_TRUE(answer.has_surveyed());
  answer.mutable_surveyed()->clear_host();
  EXPECT_EQ(ProtoLine(answer), "epoch: 5 run: 6 surveyed { takes_host_tests: true }");
  EXPECT_TRUE(a_.verbs->live == FakeVerbs::Objects());
}

TEST_F(Orders, ThatAreEmptyAreAnswered) {
  Survey();
  a_.Send("connect { round: 2 } start { round: 1 turn: 4 } prepare { round: 3 }");
  EXPECT_EQ(a_.Next().connected().round(), 2);
  EXPECT_EQ(a_.Next().report().turn(), 4);
  EXPECT_EQ(a_.Next().prepared().round(), 3);
}

TEST_F(Orders, GiveEveryFlowAResult) {
  Survey();
  Prepare(1);
  a_.Send(R"(start { round: 1
    flows { id: 1 connection: 9 probe: PROBE_WRITE_BW }
    flows { id: 2 probe: PROBE_WRITE_BW }
    flows { id: 3 } })");
  const v1::TurnReport report = a_.Next().report();
  ASSERT_EQ(report.flows_size(), 3);
  EXPECT_TRUE(Is(report.flows(0).problem(), v1::OUTCOME_SETUP_ERROR, "not prepared"));
  EXPECT_TRUE(Is(report.flows(1).problem(), v1::OUTCOME_SETUP_ERROR, "never connected"));
  EXPECT_TRUE(Is(report.flows(2).problem(), v1::OUTCOME_SETUP_ERROR, "no probe"));
}

TEST_F(Orders, AStartDoesNotWaitForAnotherRoundsConnect) {
  Establish();
  const auto next = Prepare(2);
  Change([&] { a_.nic().hold_rtr = true; });
  a_.Send(ConnectTo(next.b));
  ExpectAllProbesPass();
  Change([&] { a_.nic().hold_rtr = false; });
  EXPECT_TRUE(a_.Next().has_connected());
}

TEST_F(Orders, AStartWaitsForItsOwnRoundsConnect) {
  a_.nic().hold_rtr = true;
  Survey();
  const auto prepared = Prepare(1);
  b_.Send(ConnectTo(prepared.a));
  b_.Next();
  a_.Send(ConnectTo(prepared.b));
  a_.Send(StartOf(v1::PROBE_READ_LAT, kLongUs));
  Change([&] { a_.nic().hold_rtr = false; });
  EXPECT_TRUE(a_.Next().has_connected());
  EXPECT_EQ(a_.Next().report().flows(0).latency().samples(), 20);
}

TEST_F(Orders, AReleaseMayComeMidRtr) {
  a_.nic().hold_rtr = true;
  Survey();
  a_.Send(ConnectTo(Prepare(1, {0, 2}).b));
  WaitUntil([&] { return a_.nic().rtr_calls == 1; });
  a_.Send("release: 1");
  Change([&] { a_.nic().hold_rtr = false; });
  EXPECT_TRUE(Is(a_.Next().connected().ends(1).problem(), v1::OUTCOME_SETUP_ERROR, "released"));
  WaitUntil([&] { return a_.verbs->live.qps == 0; });
}

}  // namespace
}  // namespace railcheck::agent
