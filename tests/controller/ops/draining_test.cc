// Draining and resuming.

#include "tests/controller/ops/pods.h"

namespace railcheck {

namespace {

constexpr char kDraining[] =
    "drain_command: [drain, '{host}', 'why={reason}']\nresume_command: [resume, '{host}']\n";

TEST(Draining, TakesConfirmedHostsUpToTheLimitAndResumesOnlyThose) {
  Cluster cluster(SmallPod(absl::StrCat(kNightly, kDraining, "drain_limit: 2")));
  const std::string others =
      SlowAt("port:gpu006/1") + SlowAt("port:gpu010/0") + SlowAt("uplink:leaf001/swp5");
  cluster.SetFaults(SlowAt("port:gpu002/0") + others);
  cluster.NextReport();
  cluster.Pass(absl::Hours(1));
  cluster.Restart();
  cluster.Pass(absl::Hours(1));
  EXPECT_THAT(std::exchange(cluster.commands, {}),
              ElementsAre("drain|gpu002|why=low_bandwidth on port:gpu002/0",
                          "drain|gpu006|why=low_bandwidth on port:gpu006/1"));
  ASSERT_EQ(cluster.status.not_drained_size(), 1);
  EXPECT_EQ(cluster.status.not_drained(0).host(), "gpu010");

  cluster.SetFaults(SlowAt("port:gpu006/1"));
  cluster.NextReport();
  cluster.Pass(absl::Minutes(2));
  EXPECT_THAT(cluster.commands, ElementsAre("resume|gpu002"));
  EXPECT_EQ(cluster.status.drained_size(), 1);
  EXPECT_EQ(cluster.status.not_drained_size(), 0);
}

TEST(Draining, TakesAHostWhenEverySuspectIsItsOwn) {
  Cluster cluster(SmallPod(kDraining));
  cluster.SetFaults(FaultOn("port:gpu002/0", "down") + FaultOn("port:gpu002/1", "down"));
  ASSERT_THAT(cluster.Run(RequestFor("quick")).findings().at(0).suspects(),
              ElementsAre("host:gpu002", "port:gpu002/0", "port:gpu002/1"));
  cluster.Pass(absl::Minutes(1));
  EXPECT_EQ(cluster.Health("gpu002").status(), "critical");
  EXPECT_THAT(cluster.commands, ElementsAre("drain|gpu002|why=link_down on host:gpu002"));
}

TEST(Draining, AHostWhoseCommandFailedIsTriedAgainAndNeverResumed) {
  Cluster cluster(SmallPod(kDraining));
  cluster.on_command = [](const std::string&) {
    return absl::UnknownError("drained by somebody else");
  };
  cluster.SetFaults(SlowAt("port:gpu002/0"));
  cluster.Run(RequestFor("quick"));
  cluster.Pass(absl::Seconds(150));
  EXPECT_THAT(cluster.status.not_drained(0).reason(), HasSubstr("somebody else"));
  cluster.SetFaults("");
  cluster.Run(RequestFor("quick"));
  cluster.Pass(absl::Hours(1));
  EXPECT_THAT(cluster.commands,
              testing::AllOf(testing::SizeIs(3), Each(HasSubstr("drain|gpu002"))));
}

TEST(Draining, WaitsUntilAFindingOfTheWatchHasLastedAndLeavesHeldHostsAlone) {
  Cluster cluster(SmallPod(absl::StrCat(kDraining, "watch: true")));
  for (const int seconds : {30, 80}) {
    cluster.SetFaults("");
    cluster.Pass(absl::Seconds(30));
    EXPECT_THAT(cluster.commands, IsEmpty());
    cluster.SetFaults(FaultOn("port:gpu002/0", "down"));
    cluster.Pass(absl::Seconds(seconds));
  }
  cluster.Hold("gpu002", true);
  cluster.SetFaults("");
  cluster.Pass(absl::Minutes(5));
  EXPECT_THAT(cluster.commands, ElementsAre("drain|gpu002|why=link_down on port:gpu002/0"));
  cluster.Hold("gpu002", false);
  cluster.Pass(absl::Minutes(2));
  EXPECT_EQ(cluster.commands.back(), "resume|gpu002");
}

TEST(Draining, TakesNeitherOfTwoSuspects) {
  Cluster cluster(FabricFrom(absl::StrCat(
      "hosts: gpu[1-2]\nrails: [a]\nlink_speed: 400G\ntopology: single_switch\n", kDraining)));
  cluster.SetFaults(SlowAt("port:gpu1/0"));
  EXPECT_EQ(cluster.Run(RequestFor("quick")).verdict(), "fail");
  cluster.Pass(absl::Hours(1));
  EXPECT_THAT(cluster.commands, IsEmpty());
  EXPECT_EQ(cluster.Health("gpu2").status(), "warning");
}

TEST(Draining, ACommandThatWasNotSeenToEndMayHaveDrainedItsHost) {
  for (const bool controller_stops : {false, true}) {
    Cluster cluster(SmallPod(absl::StrCat(kDraining, "drain_limit: 1")));
    cluster.commands_hang = controller_stops;
    cluster.on_command = [](const std::string&) { return absl::DeadlineExceededError("too slow"); };
    cluster.SetFaults(SlowAt("port:gpu002/0") + SlowAt("port:gpu006/0"));
    cluster.Run(RequestFor("quick"));
    cluster.Pass(absl::Seconds(10));
    cluster.commands_hang = false;
    cluster.on_command = [](const std::string&) { return absl::UnknownError("drained already"); };
    cluster.Restart();
    cluster.Pass(absl::Seconds(90));
    EXPECT_THAT(cluster.commands,
                testing::AllOf(testing::SizeIs(3), Each(HasSubstr("drain|gpu002"))));

    cluster.SetFaults("");
    cluster.Run(RequestFor("quick"));
    cluster.on_command = [](const std::string&) { return ""; };
    cluster.commands.clear();
    cluster.Pass(absl::Minutes(5));
    cluster.Restart();
    cluster.Pass(absl::Minutes(5));
    EXPECT_THAT(cluster.commands, ElementsAre("resume|gpu002"));
  }
}

TEST(Draining, AHostThatMayHaveBeenResumedIsDrainedAgainIfItsFaultReturns) {
  Cluster cluster(SmallPod(kDraining));
  cluster.on_command = [](const std::string& command) -> absl::StatusOr<std::string> {
    if (command == "resume|gpu002") return absl::DeadlineExceededError("too slow");
    return "";
  };
  for (const std::string& faults : {SlowAt("port:gpu002/0"), {}, SlowAt("port:gpu002/0")}) {
    cluster.SetFaults(faults);
    cluster.Run(RequestFor("quick"));
    cluster.Pass(absl::Seconds(70));
  }
  EXPECT_THAT(cluster.commands.back(), HasSubstr("drain|gpu002"));
  EXPECT_EQ(cluster.status.not_drained_size(), 0);
}

TEST(Draining, SparesWhatTheBaselineWaivesUntilTheWaiverExpires) {
  Cluster cluster(SmallPod(absl::StrCat(kNightly, kDraining)));
  cluster.SetFaults(SlowAt("port:gpu002/0"));
  v1::RunRequest request = RequestFor("quick");
  v1::Waiver& waiver = *request.mutable_waivers()->add_waivers();
  waiver.set_part("port:gpu002/0");
  waiver.set_kind("low_bandwidth");
  waiver.set_reason("a riser is on order");
  waiver.set_expires("2027-01-04");
  cluster.Run(request);
  ASSERT_TRUE(cluster.store->SetBaseline(*cluster.store->FindRun("latest")).ok());
  EXPECT_THAT(cluster.NextReport().headline(), HasSubstr("1 waived"));
  EXPECT_THAT(cluster.Run(RequestFor("epilog", "gpu002")).headline(), HasSubstr("1 waived"));
  cluster.Pass(absl::Hours(1));
  EXPECT_EQ(cluster.Health("gpu002").status(), "warning");
  EXPECT_THAT(cluster.commands, IsEmpty());
  EXPECT_EQ(cluster.NextReport().verdict(), "fail");
  EXPECT_THAT(cluster.commands, ElementsAre(HasSubstr("drain|gpu002")));
}

TEST(Draining, TakesTheWorstFirst) {
  Cluster cluster(SmallPod(absl::StrCat(kDraining, "drain_limit: 2")));
  cluster.SetFaults(FaultOn("port:gpu002/0", "slow, factor: 0.8") +
                    FaultOn("port:gpu006/0", "slow, factor: 0.2") +
                    FaultOn("port:gpu010/0", "down"));
  cluster.Run(RequestFor("quick"));
  cluster.Pass(absl::Minutes(1));
  EXPECT_THAT(cluster.commands, ElementsAre(HasSubstr("drain|gpu010"), HasSubstr("drain|gpu006")));
}

TEST(Draining, TakesTheHostsOfADeadLeafUpToTheLimit) {
  for (const char* fault : {"down", "blackhole"}) {
    SCOPED_TRACE(fault);
    Cluster cluster(SmallPod(absl::StrCat(kDraining, "watch: true\ndrain_limit: 2")));
    cluster.Pass(absl::Seconds(30));
    cluster.SetFaults(FaultOn("switch:leaf002", fault));
    cluster.Pass(absl::Minutes(2));
    for (const char* host : {"gpu005", "gpu006", "gpu007", "gpu008"})
      EXPECT_EQ(cluster.Health(host).status(), "critical") << host;
    EXPECT_NE(cluster.Health("gpu001").status(), "critical");
    EXPECT_THAT(cluster.commands,
                testing::AllOf(testing::SizeIs(2), Each(HasSubstr("on switch:leaf002"))));
    EXPECT_EQ(cluster.status.not_drained_size(), 2);
  }
}

TEST(Draining, ResumesNoHostForAHoldOnItsDeadLeaf) {
  Cluster cluster(SmallPod(absl::StrCat(kDraining, "watch: true")));
  cluster.Pass(absl::Seconds(30));
  cluster.SetFaults(FaultOn("switch:leaf002", "blackhole"));
  cluster.Pass(absl::Minutes(2));
  HoldFor(cluster, "switch:leaf002", absl::Hours(4));
  cluster.Pass(absl::Minutes(15));
  EXPECT_THAT(cluster.Open(), IsEmpty());
  EXPECT_EQ(cluster.Health("gpu005").status(), "warning");
  EXPECT_THAT(cluster.commands, testing::AllOf(testing::SizeIs(3), Each(HasSubstr("drain|"))));
}

TEST(Draining, SparesAHostThatComesBackWithANewOptic) {
  Cluster cluster(SmallPod(absl::StrCat(kDraining, "watch: true")));
  cluster.SetFaults(FaultOn("port:gpu002/0", "hot_optic"));
  cluster.Until([&] { return !cluster.Open().empty(); }, absl::Minutes(2));
  cluster.SetFaults(FaultOn("host:gpu002", "down"));
  cluster.Pass(absl::Minutes(3));
  ASSERT_THAT(cluster.Open(), ElementsAre("fail optic_temperature port:gpu002/0"));
  cluster.SetFaults("");
  cluster.Pass(absl::Minutes(3));
  EXPECT_THAT(cluster.Open(), IsEmpty());
  EXPECT_THAT(cluster.commands, IsEmpty());
}

TEST(Draining, WaitsUntilTheWatchHasSeenAFaultAgainAfterAHoldOrAnAbsence) {
  for (const bool is_held : {true, false}) {
    for (const bool is_repaired : {true, false}) {
      SCOPED_TRACE(absl::StrCat(is_held ? "held" : "away", is_repaired ? ", repaired" : ""));
      Cluster cluster(SmallPod(absl::StrCat(kDraining, "watch: true")));
      const std::string lossy = FaultOn("port:gpu002/0", "loss, rate: 0.01");
      cluster.Pass(absl::Minutes(6));
      cluster.SetFaults(lossy);
      cluster.Until([&] { return !cluster.Open().empty(); }, absl::Minutes(5));
      ASSERT_THAT(cluster.Open(), ElementsAre("fail packet_loss port:gpu002/0"));
      if (is_held) {
        cluster.Hold("gpu002", true);
      } else {
        cluster.SetFaults(FaultOn("host:gpu002", "down"));
      }
      cluster.Pass(absl::Minutes(3));
      cluster.SetFaults(is_repaired ? "" : lossy);
      if (is_held) cluster.Hold("gpu002", false);
      cluster.Pass(absl::Seconds(8));
      EXPECT_EQ(cluster.Health("gpu002").status(), "warning");
      cluster.Pass(absl::Minutes(11));
      EXPECT_EQ(cluster.Open().empty(), is_repaired);
      EXPECT_EQ(cluster.commands.empty(), is_repaired);
    }
  }
}

TEST(Draining, SparesAHostWithoutAnAgent) {
  Cluster cluster(SmallPod(absl::StrCat(kDraining, "watch: true")));
  cluster.SetFaults(FaultOn("port:gpu002/0", "down"));
  cluster.Pass(absl::Seconds(30));
  cluster.SetFaults(FaultOn("host:gpu002", "down"));
  cluster.Pass(absl::Minutes(3));
  EXPECT_THAT(cluster.Open(), ElementsAre("fail link_down port:gpu002/0"));
  EXPECT_THAT(cluster.commands, IsEmpty());
  cluster.SetFaults(FaultOn("port:gpu002/0", "down"));
  cluster.Pass(absl::Minutes(2));
  EXPECT_THAT(cluster.commands, ElementsAre(HasSubstr("drain|gpu002")));
}

}  // namespace

}  // namespace railcheck
