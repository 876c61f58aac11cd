// Turns that run at set times, without the controller.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "agent/control/controller_clock.h"
#include "tests/agent/two_hosts.h"

namespace railcheck::agent {
namespace {

TEST(ControllerClock, GoesByTheQuickestMessageAndFollowsDrift) {
  ControllerClock clock;
  EXPECT_FALSE(clock.is_set());
  clock.Hear(/*sent_us=*/1000, /*now_us=*/59'000);
  clock.Hear(2000, 52'100);
  clock.Hear(3000, 70'000);
  EXPECT_EQ(clock.ToOwn(4000), 54'100);
  // This host's clock has gained 50 parts in a million.
  clock.Hear(100'002'000, 100'057'100);
  EXPECT_EQ(clock.ToOwn(0), 55'100);
}

class Timetables : public TwoHosts {
 protected:
  static constexpr int64_t kControllerIsBehindUs = 1'000'000;

  static int64_t ControllerNow() { return SteadyMicros() - kControllerIsBehindUs; }

  static v1::ControllerMessage TimetableOf(
      std::initializer_list<std::pair<v1::Probe, int64_t>> turns, uint64_t most_late_us = kLongUs) {
    v1::ControllerMessage message;
    message.set_sent_us(ControllerNow());
    message.mutable_timetable()->set_round(1);
    for (const auto& [probe, in_us] : turns) {
      const bool is_latency = probe == v1::PROBE_WRITE_LAT || probe == v1::PROBE_READ_LAT;
      v1::Start& turn = *message.mutable_timetable()->add_turns() =
          StartOf(probe, is_latency ? kLongUs : kShortUs).start();
      turn.set_turn(message.timetable().turns_size() - 1);
      turn.set_grace_us(kLongUs);
      turn.set_at_us(message.sent_us() + in_us);
      turn.set_most_late_us(most_late_us);
    }
    return message;
  }
};

TEST_F(Timetables, RunInOrderNotBeforeTheirTimesAndReportOnce) {
  Establish();
  const int64_t began = SteadyMicros();
  const v1::ControllerMessage order = TimetableOf({{v1::PROBE_WRITE_LAT, 0},
                                                   {v1::PROBE_READ_LAT, 0},
                                                   {v1::PROBE_READ_BW, 0},
                                                   {v1::PROBE_WRITE_BW, 200'000}});
  a_.Send(order);
  b_.Send(order);
  const v1::TimetableReport report = a_.Next().timetable();
  EXPECT_GE(SteadyMicros() - began, 200'000 + kShortUs);
  ASSERT_EQ(report.turns_size(), 4);
  for (int i = 0; i < 4; ++i) {
    EXPECT_EQ(report.turns(i).turn(), i);
    EXPECT_EQ(report.turns(i).flows(0).latency().samples() > 0, i < 2);
    EXPECT_EQ(report.turns(i).counters_size(), i < 2 ? 0 : 1);
  }
  EXPECT_EQ(b_.Next().timetable().turns_size(), 4);
  EXPECT_TRUE(a_.Silent());
}

TEST_F(Timetables, SkipATurnThatIsTooLateAndKeepTheConnection) {
  Establish();
  v1::ControllerMessage order =
      TimetableOf({{v1::PROBE_WRITE_BW, -50'000}, {v1::PROBE_READ_LAT, 0}});
  order.mutable_timetable()->mutable_turns(0)->set_most_late_us(1000);
  a_.Send(order);
  const v1::TimetableReport report = a_.Next().timetable();
  ASSERT_EQ(report.turns_size(), 2);
  EXPECT_TRUE(Is(report.turns(0).flows(0).problem(), v1::OUTCOME_MISSED_TURN));
  EXPECT_TRUE(IsFine(report.turns(1).flows(0).problem()));
}

TEST_F(Timetables, EndUnreportedWithTheirRoundAndHoldUpNoOther) {
  Establish();
  a_.Send(TimetableOf({{v1::PROBE_WRITE_BW, kLongUs}}));
  a_.Send("release: 1");
  b_.Send("release: 1");
  Connect(Prepare(2));
  v1::ControllerMessage order = TimetableOf({{v1::PROBE_READ_LAT, 0}});
  order.mutable_timetable()->set_round(2);
  order.mutable_timetable()->mutable_turns(0)->set_round(2);
  a_.Send(order);
  EXPECT_EQ(a_.Next().timetable().round(), 2);
  // One that is still waiting when the run ends is freed too.
  order.mutable_timetable()->mutable_turns(0)->mutable_flows(0)->set_probe(v1::PROBE_READ_BW);
  order.mutable_timetable()->mutable_turns(0)->set_at_us(ControllerNow() + kLongUs);
  a_.Send(order);
}

TEST_F(Timetables, LetManyQueuePairsShareAFewLandings) {
  end_.set_spread(true);
  end_.set_queue_pairs(7);
  end_.set_landings(2);
  Establish();
  ExpectAllProbesPass();
}

}  // namespace
}  // namespace railcheck::agent
