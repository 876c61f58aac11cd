// Probes on NICs that move too many messages to keep, and that take seconds to give up.
#include <chrono>
#include <set>

#include "tests/agent/fake_queues.h"
#include "tests/agent/two_hosts.h"

namespace railcheck::agent {
namespace {

class HardwareProbes : public TwoHosts {
 protected:
  // The first of `a_` in the round that was prepared last.
  FakeQp& FirstQueuePair() { return *fabric_.queue_pairs.at(first_); }

  void BeginRound() {
    if (++round_ == 1) Survey();
    prepare_.set_steered(true);
    const Both<v1::Prepared> prepared = Prepare(round_);
    first_ = prepared.a.ends(0).queue_pairs(0);
    Connect(prepared);
  }

  // Each of the two queue pairs carries 500 messages a second.
  v1::ControllerMessage Paced(v1::Probe probe, uint64_t duration_us, bool checks) const {
    v1::ControllerMessage message = StartOf(probe, duration_us, round_);
    v1::Start::Flow& flow = *message.mutable_start()->mutable_flows(0);
    flow.set_pace_bps(1000.0 * settings_.message_size() * 8);
    if (checks) flow.set_expected_bps(4e12);
    return message;
  }

  // What the end at which the payload lands says of a turn of 640 ms.
  v1::Problem WithWrongMessages(v1::Probe probe, uint64_t first, uint64_t count) {
    BeginRound();
    Change([&] {
      for (uint64_t i = 0; i < count; ++i) FirstQueuePair().wrong_messages.insert(first + i);
    });
    for (TestAgent* agent : {&b_, &a_}) agent->Send(Paced(probe, 640'000, /*checks=*/true));
    const Both<v1::FlowResult> ends{a_.Next().report().flows(0), b_.Next().report().flows(0)};
    return (probe == v1::PROBE_READ_BW ? ends.a : ends.b).problem();
  }

  bool FindsOneWrongWrite(uint64_t number, bool checks) {
    BeginRound();
    Change([&] { FirstQueuePair().wrong_messages = {number}; });
    for (TestAgent* agent : {&b_, &a_}) agent->Send(Paced(v1::PROBE_WRITE_BW, 0, checks));
    WaitUntil([&] { return FirstQueuePair().messages > number; });
    for (TestAgent* agent : {&a_, &b_})
      agent->Send("stop { round: " + std::to_string(round_) + "}");
    a_.Next();
    return b_.Next().report().flows(0).problem().outcome() == v1::OUTCOME_CORRUPT;
  }

  // Cuts one queue pair off once it has been measured for a while.
  v1::Problem CutMidProbe(uint64_t duration_us, uint64_t after, std::chrono::milliseconds retries) {
    BeginRound();
    v1::ControllerMessage start = Paced(v1::PROBE_WRITE_BW, duration_us, /*checks=*/false);
    start.mutable_start()->set_grace_us(duration_us / 4);
    a_.Send(start);
    WaitUntil([&] { return FirstQueuePair().messages >= after; });
    Change([&] {
      FirstQueuePair().is_cut = true;
      FirstQueuePair().retries = retries;
    });
    return a_.Next().report().flows(0).problem();
  }

  uint32_t round_ = 0;
  uint32_t first_ = 0;
};

TEST_F(HardwareProbes, FindOneWrongMessageThatTheNextOverwrites) {
  int found_afterwards = 0;
  int found_on_arrival = 0;
  for (uint64_t number = 10; number < 30; ++number) {
    found_afterwards += FindsOneWrongWrite(number, /*checks=*/false);
    found_on_arrival += FindsOneWrongWrite(number, /*checks=*/true);
  }
  EXPECT_EQ(found_afterwards, 0);
  EXPECT_GE(found_on_arrival, 3);  // Nearly all, unless the machine is busy.
}

TEST_F(HardwareProbes, CheckPayloadsOnlyOnceTheRateIsMeasured) {
  settings_.set_message_size(20'001);
  for (const v1::Probe probe : {v1::PROBE_WRITE_BW, v1::PROBE_READ_BW}) {
    SCOPED_TRACE(v1::Probe_Name(probe));
    EXPECT_TRUE(IsFine(WithWrongMessages(probe, 90, 10)));
    EXPECT_TRUE(Is(WithWrongMessages(probe, 150, 160), v1::OUTCOME_CORRUPT,
                   "queue pair 0 differs from what was sent at offset 20000"));
  }
}

TEST_F(HardwareProbes, TakeNoUnwrittenByteForAWrongOne) {
  BeginRound();
  b_.Send(Paced(v1::PROBE_WRITE_BW, 100'000, /*checks=*/true));
  const v1::FlowResult result = b_.Next().report().flows(0);
  EXPECT_TRUE(IsFine(result.problem()));
  EXPECT_TRUE(result.payload_missing());
}

TEST_F(HardwareProbes, ReportAQueuePairThatDiesBeforeItsNicGivesUp) {
  EXPECT_TRUE(Is(CutMidProbe(1'000'000, 175, std::chrono::milliseconds(3700)), v1::OUTCOME_STALLED,
                 "1 of 2 queue pairs stopped"));
  // Its retries must not run on into the next turn, nor keep it from being destroyed.
  Change([&] { EXPECT_EQ(FirstQueuePair().state, IBV_QPS_ERR); });
  a_.Send("release: 1");
  WaitUntil([&] { return a_.verbs->live.qps == 0; });
}

TEST_F(HardwareProbes, TakeTheWaitForOneRetryForNoStall) {
  settings_.set_ack_timeout(17);  // Up to 1.07 s.
  EXPECT_TRUE(IsFine(CutMidProbe(1'000'000, 200, std::chrono::milliseconds(7500))));
}

TEST_F(HardwareProbes, ReportTheNicsOwnErrorWhereItComesInTime) {
  EXPECT_TRUE(
      Is(CutMidProbe(kLongUs, 10, std::chrono::milliseconds(100)), v1::OUTCOME_RETRY_EXCEEDED));
}

}  // namespace
}  // namespace railcheck::agent
