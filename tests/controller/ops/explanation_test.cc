#include "controller/ops/explanation.h"

#include "common/timestamp.h"
#include "tests/controller/ops/pods.h"

namespace railcheck {

namespace {

// A cluster whose views go to a history, as they do in the server.
class ExplainedPod {
 public:
  explicit ExplainedPod(const std::string& keys = "watch: true\n") : cluster(SmallPod(keys)) {}

  void Pass(absl::Duration time) {
    for (const absl::Time end = now_ + time; now_ < end;) {
      cluster.Pass(absl::Seconds(4));
      now_ += absl::Seconds(4);
      if (cluster.view != nullptr) history_.Add(*cluster.view, cluster.fabric_health, now_);
    }
  }

  absl::StatusOr<v1::Explanation> Ask(const std::string& hosts, double since = 120) const {
    v1::ExplainRequest request;
    request.set_hosts(hosts);
    request.set_since_seconds(since);
    return ExplainHosts(cluster.fabric, *cluster.fabric_health, cluster.view.get(),
                        history_.periods(), request, now_);
  }

  std::string Line(const std::string& hosts, double since = 120) const {
    const v1::Explanation answer = Ask(hosts, since).value();
    return absl::StrCat(answer.answer(), ": ", answer.summary());
  }

  Cluster cluster;

 private:
  CounterHistory history_{cluster.fabric};
  absl::Time now_ = TimeOf("2027-01-04T00:00:00Z");
};

// Every counter of the host's ports that has this name rises so much with each reading. "" stands
// for all hosts.
void RaiseCounterOf(Cluster& cluster, const std::string& host, const std::string& name,
                    int64_t step) {
  cluster.on_answer = [id = cluster.fabric.FindHost(host), name, step, added = int64_t{1} << 30](
                          HostId from, v1::AgentMessage& message) mutable {
    if ((id != kNone && from != id) || !message.watch().has_reading()) return;
    added += step;
    for (auto& rail : *message.mutable_watch()->mutable_reading()->mutable_rails()) {
      v1::PortFacts& facts = *rail.mutable_facts();
      for (auto* list : {facts.mutable_counters(), facts.mutable_wires(0)->mutable_counters()}) {
        for (v1::Counter& counter : *list) {
          if (counter.name() == name) counter.set_value(counter.value() + added);
        }
      }
    }
  };
}

void HalveSpeedOfSecondHost(HostId host, v1::AgentMessage& message) {
  if (host != 1 || !message.watch().has_reading()) return;
  v1::PortFacts& facts =
      *message.mutable_watch()->mutable_reading()->mutable_rails(0)->mutable_facts();
  facts.set_speed_gbps(facts.speed_gbps() / 2);
}

TEST(Explain, AJobsOrdinaryCnpsAreNoYesAndANoNeedsTheWholePeriod) {
  ExplainedPod pod;
  pod.cluster.SetFaults(JobOn("gpu001") + JobOn("gpu005"));
  pod.Pass(absl::Minutes(4));
  EXPECT_THAT(pod.Line("gpu[001,005]"), testing::StartsWith("no: "));
  EXPECT_THAT(pod.Line("gpu[001,005]", 3600), HasSubstr("cannot tell: the readings begin at"));
  EXPECT_TRUE(absl::IsInvalidArgument(pod.Ask("gpu099").status()));
  EXPECT_TRUE(absl::IsInvalidArgument(pod.Ask("gpu001", 0).status()));
}

TEST(Explain, NamesThePortWithFarMoreCnpsThanOtherBusyHosts) {
  ExplainedPod pod;
  pod.cluster.SetFaults(JobOn("gpu001") + JobOn("gpu002") + JobOn("gpu005") + JobOn("gpu006"));
  RaiseCounterOf(pod.cluster, "gpu002", "cnp_handled", 10'000'000);
  pod.Pass(absl::Minutes(4));
  const v1::Explanation answer = pod.Ask("gpu[001-002]").value();
  EXPECT_EQ(answer.answer(), "yes");
  ASSERT_THAT(answer.figures(), Not(IsEmpty()));
  EXPECT_EQ(answer.figures(0).name(), "cnps");
  EXPECT_THAT(answer.figures(0).parts(), UnorderedElementsAre("port:gpu002/0", "port:gpu002/1"));
  EXPECT_THAT(pod.Line("gpu[005-006]"), testing::StartsWith("no: "));
}

TEST(Explain, PausesOnEveryHostAreNoNo) {
  ExplainedPod pod;
  pod.cluster.SetFaults(JobOn("gpu001") + JobOn("gpu002") + JobOn("gpu005") + JobOn("gpu006"));
  RaiseCounterOf(pod.cluster, "", "pause_received", 100'000);
  pod.Pass(absl::Minutes(4));
  EXPECT_THAT(pod.Line("gpu[001-002]"), testing::StartsWith("cannot tell: "));
  EXPECT_THAT(pod.Line("gpu[001-002]"), HasSubstr("other hosts had many too"));
}

TEST(Explain, TimeoutsOfIdlePortsAreNoYes) {
  ExplainedPod pod;
  RaiseCounterOf(pod.cluster, "gpu002", "timeouts", 100);
  pod.Pass(absl::Minutes(4));
  EXPECT_THAT(pod.Line("gpu[001-002]"), HasSubstr("cannot tell: ports that sent next to nothing"));
}

TEST(Explain, ALinkThatCameUpAtHalfSpeedIsAYesBeforeAnyRun) {
  ExplainedPod pod;
  pod.cluster.on_answer = HalveSpeedOfSecondHost;
  pod.Pass(absl::Minutes(4));
  EXPECT_THAT(pod.Line("gpu[001-002]"), testing::StartsWith("yes: gpu002/0: it reports 200 Gb/s"));
}

TEST(Explain, AHoldHidesNoCause) {
  ExplainedPod pod;
  pod.Pass(absl::Minutes(4));
  HoldFor(pod.cluster, "uplink:leaf001/swp5", absl::Hours(1));
  EXPECT_EQ(pod.Line("gpu[001,005]"),
            "cannot tell: a hold may hide a fault of uplink leaf001/swp5");
  EXPECT_THAT(pod.Line("gpu[005,009]"), testing::StartsWith("no: "));
  HoldFor(pod.cluster, "switch:leaf001", absl::Hours(1));
  pod.cluster.SetFaults(FaultOn("port:gpu001/0", "down"));
  pod.Pass(absl::Minutes(2));
  EXPECT_THAT(pod.cluster.Open(), IsEmpty());
  EXPECT_THAT(pod.Line("gpu[001-002]"), testing::StartsWith("yes: "));
}

TEST(Explain, AHeldUplinksFailureIsAYes) {
  ExplainedPod pod("");
  pod.cluster.SetFaults(SlowAt("uplink:leaf001/swp5"));
  pod.cluster.Run(RequestFor("quick"));
  HoldFor(pod.cluster, "uplink:leaf001/swp5", absl::Hours(4));
  pod.Pass(absl::Hours(1));
  EXPECT_THAT(pod.Line("gpu[001,005]"), testing::StartsWith("yes: "));
}

TEST(Explain, ARepairedFaultExplainsOnlyThePeriodThatHadIt) {
  ExplainedPod pod;
  pod.cluster.on_answer = HalveSpeedOfSecondHost;
  pod.Pass(absl::Minutes(10));
  pod.cluster.on_answer = [](HostId, v1::AgentMessage&) {};
  pod.Pass(absl::Minutes(10));
  ASSERT_THAT(pod.cluster.Open(), IsEmpty());
  EXPECT_THAT(pod.Line("gpu[001-002]", 900),
              testing::MatchesRegex("yes: until 20.*gpu002/0: it reports 200 Gb/s.*"));
  EXPECT_THAT(pod.Line("gpu[001-002]"), testing::StartsWith("no: "));
  EXPECT_THAT(pod.Line("gpu[005-006]", 900), testing::StartsWith("no: "));
}

TEST(Explain, APausedWatchGivesNoNo) {
  ExplainedPod pod;
  pod.Pass(absl::Minutes(4));
  ASSERT_TRUE(pod.cluster.manager->Submit(RequestFor("acceptance", "gpu[005-012]")).ok());
  pod.Pass(absl::Seconds(12));
  EXPECT_THAT(pod.Line("gpu[001-002]"), HasSubstr("cannot tell: the watch looks for no fault"));
}

TEST(Explain, AFaultThatSaysNothingOfSpeedIsNoYes) {
  ExplainedPod pod("");
  pod.cluster.SetFaults(FaultOn("host:gpu002", "missing_gpu"));
  pod.cluster.Run(RequestFor("quick"));
  pod.Pass(absl::Hours(1));
  EXPECT_THAT(pod.Line("gpu[001-002]"), HasSubstr("cannot tell: this fault need not slow"));
}

TEST(Explain, IdlePortsAreNoMeasureOfWhatIsUsual) {
  ExplainedPod pod;
  pod.cluster.SetFaults(JobOn("gpu002"));
  RaiseCounterOf(pod.cluster, "gpu002", "cnp_handled", 10'000'000);
  pod.Pass(absl::Minutes(4));
  EXPECT_THAT(pod.Line("gpu[001-003]"),
              testing::MatchesRegex("cannot tell: .*no other host carried traffic.*"));
}

TEST(Explain, CountersThatWereResetProveNothing) {
  ExplainedPod pod;
  RaiseCounterOf(pod.cluster, "gpu002", "cnp_handled", -1);
  pod.Pass(absl::Minutes(4));
  EXPECT_EQ(pod.Line("gpu[001-002]"), "cannot tell: counters were reset at 2 ports of gpu002");
}

TEST(Explain, AFaultyUplinkIsAYesOnlyForHostsThatNeedIt) {
  ExplainedPod pod("");
  pod.cluster.SetFaults(SlowAt("uplink:leaf001/swp5"));
  pod.cluster.Run(RequestFor("quick"));
  pod.Pass(absl::Hours(1));
  EXPECT_THAT(pod.Line("gpu[001,005]"), testing::StartsWith("yes: "));
  EXPECT_THAT(pod.Line("gpu[001-002]"), HasSubstr("cannot tell: their traffic may or may not"));
  EXPECT_THAT(pod.Line("gpu[005,009]"), HasSubstr("cannot tell: the watch is off"));
}

TEST(CounterHistory, KeepsAWeekInFewPeriodsAndLosesNoEvent) {
  CounterHistory history{Fabric(SmallPod("watch: true\n"))};
  WatchView view;
  view.switches.uplinks.resize(1);
  absl::Time now = absl::UnixEpoch();
  for (int minute = 0; minute < 9 * 24 * 60; ++minute) {
    view.switches.uplinks[0].errors = minute;
    now += absl::Minutes(1);
    history.Add(view, nullptr, now);
  }
  EXPECT_LE(std::ssize(history.periods()), 140);
  EXPECT_GT(history.periods().front()->from, now - absl::Hours(8 * 24));
  const CounterPeriod sum = SumOfPeriods(history.periods(), now - absl::Hours(24), now).value();
  EXPECT_LE(sum.to - sum.from, absl::Hours(27));
  EXPECT_EQ(sum.uplinks[0].rises[CounterTotals::kErrors], absl::ToDoubleMinutes(sum.to - sum.from));
}

}  // namespace

}  // namespace railcheck
