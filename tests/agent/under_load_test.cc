// Latency beside bandwidth, and what first contact tells.
#include "tests/agent/two_hosts.h"

namespace railcheck::agent {
namespace {

class UnderLoad : public TwoHosts, public testing::WithParamInterface<std::tuple<bool, v1::Probe>> {
 protected:
  UnderLoad() { settings_.set_event_completion(std::get<bool>(GetParam())); }

  // Bandwidth on connection 2 and latency on connection 0, which share a port.
  static v1::ControllerMessage Loaded(uint64_t duration_us, uint64_t margin_us) {
    v1::ControllerMessage message = StartOf(std::get<v1::Probe>(GetParam()), duration_us);
    message.mutable_start()->mutable_flows(0)->set_margin_us(margin_us);
    v1::Start::Flow& load = *message.mutable_start()->add_flows();
    load.set_id(1);
    load.set_connection(2);
    load.set_probe(v1::PROBE_WRITE_BW);
    return message;
  }
};
INSTANTIATE_TEST_SUITE_P(Latency, UnderLoad,
                         testing::Combine(testing::Bool(), testing::Values(v1::PROBE_WRITE_LAT,
                                                                           v1::PROBE_READ_LAT)));

TEST_P(UnderLoad, IsMeasuredBesideBandwidth) {
  Survey();
  Connect(Prepare(1, {0, 2}));
  for (TestAgent* agent : {&b_, &a_}) agent->Send(Loaded(kLongUs, kShortUs));
  WaitUntil([&] { return a_.nic().requests == 24 && b_.nic().requests > 100; });
  for (TestAgent* agent : {&a_, &b_}) agent->Send("stop { round: 1 }");
  const Both<v1::TurnReport> reports{a_.Next().report(), b_.Next().report()};
  EXPECT_GE(reports.a.flows(0).latency().samples(), 19);
  EXPECT_TRUE(IsFine(reports.b.flows(0).problem()));
  EXPECT_TRUE(IsFine(reports.b.flows(1).problem()));
}

TEST_P(UnderLoad, SendsNothingInItsMargin) {
  Survey();
  Connect(Prepare(1, {0, 2}));
  for (TestAgent* agent : {&a_, &b_}) agent->Send(Loaded(10 * kLongUs, kLongUs));
  WaitUntil([&] { return b_.nic().requests > 500; });
  for (TestAgent* agent : {&a_, &b_}) {
    agent->Send("stop { round: 1 }");
    agent->Next();
  }
  EXPECT_EQ(a_.nic().requests, 0);
}

TEST_P(UnderLoad, NeedsTimeBetweenItsMargins) {
  Establish();
  v1::ControllerMessage start = Loaded(kShortUs, kShortUs / 2);
  start.mutable_start()->mutable_flows()->RemoveLast();
  a_.Send(start);
  EXPECT_TRUE(Is(a_.Next().report().flows(0).problem(), v1::OUTCOME_SETUP_ERROR, "margins"));
}

using FirstContact = TwoHosts;

TEST_F(FirstContact, IsTimedWhetherOrNotTheNeighbourAnswers) {
  a_.nic().rtr_error = ETIMEDOUT;
  const auto [silent, fine] = Establish();
  EXPECT_TRUE(Is(silent.problem(), v1::OUTCOME_NEIGHBOUR_UNRESOLVED));
  EXPECT_GT(silent.contact_us(), 0);
  EXPECT_GT(fine.contact_us(), 0);
}

TEST_F(FirstContact, WithoutARouteSaysSo) {
  a_.nic().rtr_error = ENETUNREACH;
  a_.nic().has_uc = false;
  EXPECT_TRUE(Is(Establish().a.problem(), v1::OUTCOME_NO_ROUTE, "no route from mlx5_0"));
  end_.set_unreliable(true);
  EXPECT_TRUE(Is(Connect(Prepare(2)).a.ends(0).problem(), v1::OUTCOME_NO_ROUTE));
}

}  // namespace
}  // namespace railcheck::agent
