// The traps in switches' counters.

#include "controller/diagnosis/counted_losses.h"
#include "gmock/gmock.h"
#include "tests/support/made_fabric.h"

namespace railcheck {

namespace {

// Two leaves under two spines, whose counters a test writes itself.
class Counting : public testing::Test {
 protected:
  Counting() {
    for (const Switch& node : fabric_.switches()) now_.add_switches()->set_name(node.name);
    const SwitchReadings empty(fabric_, now_);
    for (SwitchId node = 0; node < now_.switches_size(); ++node) {
      for (const SwitchEnd& end : empty.EndsAt(node)) {
        v1::SwitchPort& port = *now_.mutable_switches(node)->add_ports();
        port.set_name(end.port);
        port.mutable_counters()->set_in_unicast(1000);
        port.mutable_counters()->set_out_unicast(1000);
        port.mutable_counters()->set_fcs_errors(0);
        port.mutable_counters()->set_out_discards(0);
      }
    }
    switches_.emplace(fabric_, now_);
    before_ = Quiet();
  }

  v1::SwitchPort::Counters& At(UplinkId uplink, bool upper) {
    const SwitchEnd& end =
        upper ? switches_->EndsOf(uplink).upper : switches_->EndsOf(uplink).lower;
    auto& ports = *now_.mutable_switches(end.node)->mutable_ports();
    return *std::find_if(ports.begin(), ports.end(), [&](const v1::SwitchPort& port) {
              return port.name() == end.port;
            })->mutable_counters();
  }

  void Send(uint64_t packets) {
    for (UplinkId uplink = 0; uplink < 4; ++uplink) {
      for (const bool upper : {false, true}) {
        At(uplink, upper).set_in_unicast(At(uplink, upper).in_unicast() + packets);
        At(uplink, upper).set_out_unicast(At(uplink, upper).out_unicast() + packets);
      }
    }
  }

  void Lose(UplinkId uplink, bool at_upper, uint64_t packets) {
    At(uplink, at_upper).set_in_unicast(At(uplink, at_upper).in_unicast() - packets);
  }

  QuietPoint Quiet(uint64_t meanwhile = 7) {
    const auto read = [&] {
      now_.set_unix_ms(now_.unix_ms() + 2000);
      return std::make_shared<const SwitchIndex>(fabric_, now_);
    };
    QuietPoint point{read()};
    Send(meanwhile);
    point.later = read();
    return point;
  }

  CounterWindow Window(uint64_t meanwhile = 7) {
    const QuietPoint after = Quiet(meanwhile);
    return {fabric_, *switches_, std::exchange(before_, after), after, /*may_be_stale=*/true};
  }

  const Fabric fabric_{MadeFabric({.hosts = 4, .rails = 1, .hosts_per_leaf = 2, .spines = 2})};
  v1::SwitchReading now_;
  std::optional<SwitchReadings> switches_;
  QuietPoint before_;
};

TEST_F(Counting, ShowsWhatOneLinkLost) {
  Send(1'000'000);
  Lose(1, true, 12);
  const CounterWindow window = Window();
  EXPECT_EQ(window.Of(0).lost, 0);
  EXPECT_EQ(window.Of(1).lost, 12);
  EXPECT_EQ(window.Of(1).noise, 4);
}

TEST_F(Counting, JudgesNoLinkThatWasNotQuiet) {
  Send(1'000'000);
  Lose(1, true, 500);
  EXPECT_STREQ(Window(100'000).Of(1).obstacle, kNotQuiet);
}

TEST_F(Counting, JudgesNoLinkWhoseCountersWereCleared) {
  Send(1'000'000);
  At(1, true).set_in_unicast(5);
  EXPECT_THAT(Window().Of(1).obstacle, testing::HasSubstr("cleared"));
}

TEST_F(Counting, JudgesNoLinkWhoseCountersFroze) {
  EXPECT_THAT(Window(0).Of(1).obstacle, testing::HasSubstr("did not move"));
}

TEST_F(Counting, ChargesDiscardsToNoCable) {
  Send(1'000'000);
  Lose(1, true, 500);
  At(1, false).set_out_discards(500);
  EXPECT_EQ(Window().Of(1).lost, 0);
}

TEST_F(Counting, LetsNoDiscardsHideALoss) {
  Send(1'000'000);
  Lose(1, true, 1000);
  At(1, false).set_out_discards(5000);
  EXPECT_THAT(Window().Of(1).obstacle, testing::HasSubstr("discards"));
}

TEST_F(Counting, ProvesNoLinkWhoseNoiseWouldHideALoss) {
  Faults faults(fabric_);
  CountedLosses losses(fabric_, faults, 500'000);
  Send(1'000'000);
  QuietPoint after = Quiet();
  At(1, false).set_out_unicast(At(1, false).out_unicast() + 400);
  At(1, true).set_in_unicast(At(1, true).in_unicast() + 400);
  after.later = Quiet().later;
  losses.Take({fabric_, *switches_, before_, after, /*may_be_stale=*/true}, {0, 1},
              /*long_enough=*/true);
  EXPECT_EQ(losses.WhyUnproved(0), nullptr);
  EXPECT_THAT(losses.WhyUnproved(1), testing::HasSubstr("would hide its losses"));
}

TEST_F(Counting, ChargesNoSwitchWithWhatLeftByAnUnlistedPort) {
  const SwitchId spine = fabric_.uplinks()[0].upper;
  v1::SwitchPort& other = *now_.mutable_switches(spine)->add_ports();
  other.set_name("swp99");
  other.mutable_counters()->set_in_unicast(0);
  other.mutable_counters()->set_out_unicast(0);
  before_ = Quiet();
  Send(1'000'000);
  At(0, true).set_out_unicast(At(0, true).out_unicast() - 900);
  Lose(0, false, 900);
  other.mutable_counters()->set_out_unicast(900);
  const Balance balance = Window().Inside(spine);
  EXPECT_EQ(balance.lost, 900);
  EXPECT_GE(balance.noise, 900);
}

TEST_F(Counting, BlamesTheFirstOfTheLinksThatADamagedFrameCrossed) {
  Send(1'000'000);
  Lose(0, true, 300);
  At(0, true).set_fcs_errors(300);
  Lose(2, false, 300);
  At(2, false).set_fcs_errors(300);
  const CounterWindow window = Window();
  EXPECT_EQ(window.Of(0).obstacle, nullptr);
  EXPECT_THAT(window.Of(2).obstacle, testing::HasSubstr("another link had damaged"));
}

TEST_F(Counting, TakesMoreReceivedThanSentForLag) {
  Send(1'000'000);
  At(1, false).set_out_unicast(At(1, false).out_unicast() - 5000);
  const CounterWindow window = Window();
  EXPECT_TRUE(window.seems_stale());
  EXPECT_NE(window.Of(0).obstacle, nullptr);
  EXPECT_EQ(window.Of(2).obstacle, nullptr);
}

TEST_F(Counting, NamesASwitchThatLosesPacketsInside) {
  Faults faults(fabric_);
  CountedLosses losses(fabric_, faults, 1000);
  for (int window = 0; window < 2; ++window) {
    EXPECT_TRUE(faults.all().empty());
    Send(1'000'000);
    At(0, true).set_out_unicast(At(0, true).out_unicast() - 900);
    Lose(0, false, 900);
    losses.Take(Window(), {0, 1, 2, 3}, /*long_enough=*/true);
  }
  ASSERT_EQ(faults.all().size(), 1);
  EXPECT_EQ(faults.all()[0].suspects, std::vector{Part::Switch(fabric_.uplinks()[0].upper)});
}

TEST_F(Counting, WarnsOfLossThatDoesNotComeBack) {
  Faults faults(fabric_);
  CountedLosses losses(fabric_, faults, 1000);
  for (const int lost : {20, 0, 0}) {
    EXPECT_NE(losses.WhyUnproved(1), nullptr);
    Send(1'000'000);
    Lose(1, true, lost);
    losses.Take(Window(), {1}, /*long_enough=*/true);
  }
  EXPECT_EQ(losses.WhyUnproved(1), nullptr);
  EXPECT_TRUE(faults.all().empty());
  EXPECT_EQ(losses.Transients(/*strict=*/false).size(), 1);
}

}  // namespace

}  // namespace railcheck
