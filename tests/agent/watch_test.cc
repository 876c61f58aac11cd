// The watch: one session's packets step by step, and then whole agents through the protocol.
#include <gmock/gmock.h>

#include <chrono>
#include <stdexcept>

#include "agent/control/watch_ports.h"
#include "agent/probe/session_end.h"
#include "agent/verbs/problem.h"
#include "common/proto_text.h"
#include "tests/agent/two_hosts.h"

namespace railcheck::agent {
namespace {

using ::testing::HasSubstr;

template <typename Counter>
std::string SessionFigures(Counter& counter) {
  v1::WatchReport::Beat report;
  counter.Report(report);
  report.clear_round_trip_ns();
  return ProtoLine(report);
}

TEST(ArrivalCounterTest, CountsEachSkippedNumberOnce) {
  const struct {
    const char* name;
    std::vector<uint64_t> numbers;
    const char* expected;
  } cases[] = {
      {"none lost", {0, 1, 2}, "heard_up_to: 3"},
      {"the first ones", {3}, "heard_up_to: 4 lost: 3 lost_full: 1"},
      {"a small one", {0, 1, 3}, "heard_up_to: 4 lost: 1"},
      {"duplicates", {0, 0, 2, 2, 0}, "heard_up_to: 3 lost: 1 lost_full: 1"},
      {"overtaken, and then repeated", {0, 3, 4, 1, 1}, "heard_up_to: 5 lost: 1"},
      {"late after an outage", {0, 200, 199, 1, 0}, "heard_up_to: 201 lost: 198 lost_full: 99"},
  };
  for (const auto& test : cases) {
    ArrivalCounter tally;
    for (const uint64_t number : test.numbers) tally.Heard(number);
    EXPECT_EQ(SessionFigures(tally), test.expected) << test.name;
  }
}

TEST(ArrivalCounterTest, NeverTakesBackWhatItReported) {
  ArrivalCounter tally;
  tally.Heard(2);
  EXPECT_EQ(SessionFigures(tally), "heard_up_to: 3 lost: 2 lost_full: 1");
  tally.Heard(1);
  EXPECT_EQ(SessionFigures(tally), "heard_up_to: 3 lost: 2 lost_full: 1");
}

class OneSession : public TwoHosts {
 protected:
  struct Side {
    Side(TestAgent& agent, const v1::Prepare& settings)
        : sysfs(agent.sysfs.root()),
          port(*Device::Open(*agent.verbs, "mlx5_0"), 1, sysfs),
          connection(*Connection::CreateTwoWay(port.local(), settings, /*flow_label=*/7)) {}

    const Sysfs sysfs;
    WatchPort port;
    const std::unique_ptr<Connection> connection;
  };

  void TearDown() override {
    near_.reset();
    far_.reset();
    TwoHosts::TearDown();
  }

  void Join(uint64_t seed_error = 0) {
    Connection& near = *near_.emplace(a_, prepare_).connection;
    Connection& far = *far_.emplace(b_, prepare_).connection;
    v1::Endpoint near_endpoint = near.endpoint();
    near_endpoint.set_payload_seed(near_endpoint.payload_seed() + seed_error);
    ASSERT_TRUE(near.Connect(far.endpoint()).ok() && far.Connect(near_endpoint).ok());
    initiator_.emplace(near, /*initiator=*/true);
    responder_.emplace(far, /*initiator=*/false);
  }
  void Exchange(int count) {
    for (int i = 0; i < count; ++i) {
      ASSERT_TRUE(initiator_->Send().ok() && responder_->Drain().ok() && initiator_->Drain().ok());
    }
  }
  uint64_t RoundTrip() {
    v1::WatchReport::Beat report;
    initiator_->Report(report);
    return report.round_trip_ns();
  }

  std::optional<Side> near_;
  std::optional<Side> far_;
  std::optional<SessionEnd> initiator_;
  std::optional<SessionEnd> responder_;
};

TEST_F(OneSession, AlternatesSizesAndTimesTheRoundTrip) {
  Join();
  Exchange(101);
  EXPECT_EQ(b_.nic().last_send_bytes, 64);
  Exchange(1);
  EXPECT_EQ(a_.nic().last_send_bytes, 4096);
  EXPECT_EQ(b_.nic().last_send_bytes, 4096);
  EXPECT_GT(RoundTrip(), 0);
  EXPECT_EQ(RoundTrip(), 0);
  EXPECT_EQ(SessionFigures(*initiator_), "sent: 102 heard_up_to: 102");
  EXPECT_EQ(SessionFigures(*responder_), "sent: 102 heard_up_to: 102");
  EXPECT_EQ(a_.nic().largest_region, 20 << 10);
}

TEST_F(OneSession, KeepsTheLossOfEachDirectionApart) {
  Join();
  a_.nic().loses_sends = true;
  Exchange(3);
  a_.nic().loses_sends = false;
  b_.nic().loses_sends = true;
  Exchange(1);
  b_.nic().loses_sends = false;
  Exchange(1);
  EXPECT_EQ(SessionFigures(*responder_), "sent: 2 heard_up_to: 5 lost: 3 lost_full: 1");
  EXPECT_EQ(SessionFigures(*initiator_), "sent: 5 heard_up_to: 2 lost: 1");
}

TEST_F(OneSession, ShowsAPathThatDropsOnlyFullPackets) {
  a_.nic().longest_send = 1500;
  Join();
  Exchange(9);
  EXPECT_EQ(SessionFigures(*responder_), "sent: 5 heard_up_to: 9 lost: 4 lost_full: 4");
  EXPECT_EQ(SessionFigures(*initiator_), "sent: 9 heard_up_to: 5");
}

TEST_F(OneSession, FallsBackToDatagrams) {
  b_.nic().has_uc = false;
  Join();
  Exchange(4);
  EXPECT_EQ(SessionFigures(*initiator_), "unpinned: true sent: 4 heard_up_to: 4");
  EXPECT_EQ(SessionFigures(*responder_), "unpinned: true sent: 4 heard_up_to: 4");
}

TEST_F(OneSession, UsesDatagramsOnIonicThoughUcCanBeCreated) {
  b_.sysfs.Link("class/infiniband/mlx5_0/device/driver", "bus/pci/drivers/ionic");
  Join();
  Exchange(4);
  EXPECT_EQ(SessionFigures(*initiator_), "unpinned: true sent: 4 heard_up_to: 4");
}

TEST_F(OneSession, IgnoresAnotherConnectionsPackets) {
  Join(/*seed_error=*/1);
  Exchange(2);
  EXPECT_EQ(b_.nic().sends_received, 2);
  EXPECT_EQ(SessionFigures(*responder_), "");
}

TEST_F(OneSession, NumbersAPacketThatCannotLeave) {
  a_.nic().delivers = 0;
  Join();
  Exchange(40);
  EXPECT_EQ(a_.nic().requests, kTwoWayDepth);
  EXPECT_EQ(SessionFigures(*initiator_), "sent: 40");
}

TEST_F(OneSession, CatchesUpUntimedAfterAStallAndGivesUpAfterALongOne) {
  Join();
  for (uint32_t i = 0; i < kTwoWayDepth - 2; ++i) ASSERT_TRUE(initiator_->Send().ok());
  Exchange(1);
  EXPECT_EQ(RoundTrip(), 0);
  EXPECT_EQ(SessionFigures(*initiator_), "sent: 31 heard_up_to: 31");
  for (uint32_t i = 0; i < kTwoWayDepth + 5; ++i) {
    ASSERT_TRUE(initiator_->Send().ok() && initiator_->Drain().ok());
  }
  EXPECT_TRUE(Is(ToProblem(responder_->Drain()), v1::OUTCOME_SETUP_ERROR, "did not run"));
  EXPECT_EQ(SessionFigures(*responder_), "sent: 31 heard_up_to: 31");
}

// `a_` initiates; session N is on rail N % 2.
class Watching : public testing::Test {
 protected:
  using Condition = std::function<bool(const v1::WatchReport&)>;

  struct Watcher {
    Watcher(FakeFabric& fabric, int number) : agent(std::make_unique<TestAgent>(fabric, number)) {
      for (int rail = 0; rail < 2; ++rail) {
        order.add_rails()->set_selector("mlx5_" + std::to_string(rail));
        order.mutable_rails(rail)->set_rail(rail);
      }
      order.mutable_settings()->set_traffic_class(106);
      order.mutable_settings()->mutable_settings()->set_mtu(4096);
      order.set_beat_us(50'000);  // A queue then lasts out a stall of more than a second.
      order.set_report_us(10'000);
      order.set_reading_us(3'600'000'000);
    }

    void Send() const {
      v1::ControllerMessage message;
      *message.mutable_watch() = order;
      agent->Send(message);
    }
    // The first report to come that meets the condition.
    v1::WatchReport Until(const Condition& condition) const {
      const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
      while (std::chrono::steady_clock::now() < deadline) {
        const v1::AgentMessage message = agent->Next();
        if (message.has_watch() && condition(message.watch())) return message.watch();
      }
      throw std::runtime_error("no such report came");
    }
    v1::WatchReport::Beat UntilSession(
        uint32_t id, const std::function<bool(const v1::WatchReport::Beat&)>& condition) const {
      v1::WatchReport::Beat found;
      Until([&](const v1::WatchReport& report) {
        for (const v1::WatchReport::Beat& beat : report.beats()) {
          if (beat.id() == id) return condition(found = beat);
        }
        return false;
      });
      return found;
    }

    const std::unique_ptr<TestAgent> agent;
    v1::WatchOrder order;
  };

  static bool Failed(const v1::WatchReport::Beat& beat) { return beat.has_problem(); }
  static bool IsConnected(const v1::WatchReport::Beat& beat) { return beat.connected(); }
  static bool HasReading(const v1::WatchReport& report) { return report.has_reading(); }

  void TearDown() override {
    const std::lock_guard lock(fabric_.mutex);
    EXPECT_EQ(fabric_.violations, std::vector<std::string>());
  }

  void Order(uint32_t id) {
    for (Watcher* watcher : {&a_, &b_}) {
      v1::WatchOrder::Beat& beat = *watcher->order.add_beats();
      beat.set_id(id);
      beat.set_rail(id % 2);
      beat.set_initiator(watcher == &a_);
      beat.set_flow_label(watcher == &a_ ? 0x111 : 0x222);
      watcher->Send();
    }
  }
  // Orders a session, and tells each end of the other.
  void Introduce(uint32_t id) {
    Order(id);
    const auto ready = [](const v1::WatchReport::Beat& beat) { return !beat.endpoint().empty(); };
    a_.order.mutable_beats()->rbegin()->set_peer(b_.UntilSession(id, ready).endpoint());
    b_.order.mutable_beats()->rbegin()->set_peer(a_.UntilSession(id, ready).endpoint());
    a_.Send();
    b_.Send();
  }
  void SetRunning(bool running) {
    for (Watcher* watcher : {&a_, &b_}) {
      watcher->order.mutable_beats()->rbegin()->set_running(running);
      watcher->Send();
    }
  }
  void Begin(uint32_t id) {
    Introduce(id);
    EXPECT_EQ(a_.UntilSession(id, IsConnected).sent(), 0);
    b_.UntilSession(id, IsConnected);
    SetRunning(true);
  }
  v1::WatchReport::Beat UntilEchoes(uint32_t id, uint64_t count) {
    return a_.UntilSession(id, [count](const auto& beat) { return beat.heard_up_to() >= count; });
  }
  void Change(const std::function<void()>& change) {
    const std::lock_guard lock(fabric_.mutex);
    change();
    fabric_.changed.notify_all();
  }
  void WaitUntil(const std::function<bool()>& condition) {
    std::unique_lock lock(fabric_.mutex);
    EXPECT_TRUE(fabric_.changed.wait_for(lock, std::chrono::seconds(30), condition));
  }

  FakeFabric fabric_;
  Watcher a_{fabric_, 1};
  Watcher b_{fabric_, 2};
};

TEST_F(Watching, ReportsItsSetUpAtOnceAndAnswersWithoutAReportToDriveIt) {
  a_.order.set_report_us(3'600'000'000);
  b_.order.set_report_us(3'600'000'000);
  Begin(4);
  WaitUntil([&] { return a_.agent->nic().sends_received >= 3; });
  Change([&] {
    const ibv_global_route& route = b_.agent->nic().connected.at(0).ah_attr.grh;
    EXPECT_EQ(route.flow_label, 0x222);
    EXPECT_EQ(route.traffic_class, 106);
  });
}

TEST_F(Watching, PausesAndGoesOnWithTheSameNumbers) {
  Begin(4);
  EXPECT_TRUE(UntilEchoes(4, 2).endpoint().empty());
  // A report that lists the second session was made after the pause.
  a_.order.mutable_beats(0)->set_running(false);
  Order(5);
  a_.UntilSession(5, [](const auto& /*beat*/) { return true; });
  const uint64_t sent = a_.UntilSession(4, IsConnected).sent();
  for (int i = 0; i < 15; ++i) EXPECT_EQ(a_.UntilSession(4, IsConnected).sent(), sent);
  EXPECT_TRUE(a_.UntilSession(4, IsConnected).endpoint().empty());

  a_.order.mutable_beats(0)->set_running(true);
  a_.Send();
  EXPECT_EQ(UntilEchoes(4, sent + 2).lost(), 0);
  EXPECT_EQ(b_.UntilSession(4, [&](const auto& beat) { return beat.heard_up_to() > sent; }).lost(),
            0);
}

TEST_F(Watching, FreesWhatAnOrderLeavesOutAndTheRestWithTheStream) {
  Begin(4);
  Begin(5);
  a_.order.mutable_beats()->DeleteSubrange(0, 1);
  a_.Send();
  const FakeVerbs::Objects& live = a_.agent->verbs->live;
  WaitUntil([&] { return live.qps == 1 && live.cqs == 1; });
  a_.Until([](const v1::WatchReport& report) {
    return report.beats_size() == 1 && report.beats(0).id() == 5;
  });
  EXPECT_FALSE(UntilEchoes(5, 3).has_problem());

  // A second stream, which ends in the middle of its set-up.
  const std::unique_ptr<FakeVerbs> verbs = FakeVerbs::Create(fabric_);
  verbs->nics["mlx5_1"].gids = {{0, "10.1.3.1"}};
  VerbsHost host(*verbs, {"mlx5_*", Sysfs(a_.agent->sysfs.root()), [] { return InterfaceSet{}; }});
  {
    Dispatcher stream(host, [](const v1::AgentMessage& /*message*/) {});
    v1::ControllerMessage message;
    *message.mutable_watch() = a_.order;
    message.mutable_watch()->mutable_beats(0)->set_running(false);
    stream.Handle(message);
    WaitUntil([&] { return verbs->nics["mlx5_1"].rtr_calls == 1; });
  }
  EXPECT_TRUE(verbs->live == FakeVerbs::Objects());
}

TEST_F(Watching, OutlivesARun) {
  Begin(4);
  a_.agent->Send("run: 3 survey { rails { selector: 'mlx5_0' } }");
  a_.agent->Send("run: 3 end_run: true");
  const uint64_t heard = UntilEchoes(4, 1).heard_up_to();
  EXPECT_FALSE(UntilEchoes(4, heard + 3).has_problem());
}

TEST_F(Watching, GoesOnWhileOneRailWaitsForItsNeighbour) {
  FakeNic& slow = a_.agent->nic(1);
  slow.hold_rtr = true;
  slow.rtr_error = ETIMEDOUT;
  Introduce(5);
  Begin(4);
  UntilEchoes(4, 2);
  a_.agent->Send("watch_trace { id: 8 peers { rail: 1 } peers { rail: 6 } }");
  v1::AgentMessage message;
  while (!message.has_watch_traced()) message = a_.agent->Next();
  Change([&] { slow.hold_rtr = false; });
  EXPECT_EQ(message.watch_traced().id(), 8);
  EXPECT_THAT(message.watch_traced().peers().at(0).error(), HasSubstr("no routable address"));
  EXPECT_EQ(ProtoLine(message.watch_traced().peers().at(1)),
            "index: 1 error: \"rail 6 is not being watched\"");
  EXPECT_TRUE(Is(a_.UntilSession(5, Failed).problem(), v1::OUTCOME_NEIGHBOUR_UNRESOLVED));
}

TEST_F(Watching, ReportsAPortThatIsDownAndReadsItWhenItIsBack) {
  a_.agent->nic(1).state = IBV_PORT_DOWN;
  a_.Send();
  const v1::WatchReport first = a_.Until(HasReading);
  EXPECT_FALSE(first.rails().at(0).has_problem());
  EXPECT_TRUE(Is(first.rails().at(1).problem(), v1::OUTCOME_PORT_DOWN));
  EXPECT_EQ(first.reading().rails().at(1).facts().state(), "down");
  Order(5);
  EXPECT_TRUE(Is(a_.UntilSession(5, Failed).problem(), v1::OUTCOME_PORT_DOWN));

  Change([&] { a_.agent->nic(1).state = IBV_PORT_ACTIVE; });
  const v1::WatchReport back = a_.Until(HasReading);
  EXPECT_FALSE(back.rails().at(1).has_problem());
  EXPECT_EQ(back.reading().rails().at(1).facts().state(), "active");
  EXPECT_TRUE(back.beats().at(0).has_problem());
}

TEST_F(Watching, ReopensADeviceThatWentAway) {
  Begin(4);
  UntilEchoes(4, 1);
  Change([&] { a_.agent->nic().listed = false; });
  a_.agent->verbs->Raise(IBV_EVENT_DEVICE_FATAL);
  EXPECT_GT(a_.UntilSession(4, Failed).heard_up_to(), 0);
  const v1::WatchReport gone = a_.Until([](const v1::WatchReport& report) {
    return report.rails().at(0).problem().detail().starts_with("no RDMA device matches");
  });
  EXPECT_TRUE(Is(gone.rails().at(0).problem(), v1::OUTCOME_NO_DEVICE));

  Change([&] { a_.agent->nic().listed = true; });
  a_.Until([](const v1::WatchReport& report) { return !report.rails().at(0).has_problem(); });
  Begin(6);
  UntilEchoes(6, 2);
  WaitUntil([&] { return a_.agent->verbs->live.contexts == 2; });
}

TEST_F(Watching, GivesUpASessionWhoseQueuePairFails) {
  Begin(4);
  Change([&] { a_.agent->nic().fails_with = IBV_WC_LOC_QP_OP_ERR; });
  EXPECT_TRUE(
      Is(a_.UntilSession(4, Failed).problem(), v1::OUTCOME_COMPLETION_ERROR, "could not leave"));
  WaitUntil([&] { return a_.agent->verbs->live.qps == 0; });
}

}  // namespace
}  // namespace railcheck::agent
