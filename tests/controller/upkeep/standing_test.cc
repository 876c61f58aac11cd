// Open findings, health, draining and retention.

#include <filesystem>

#include "controller/report/comparison.h"
#include "controller/report/details.h"
#include "controller/report/measurements_csv.h"
#include "controller/report/stored_run.h"
#include "tests/controller/upkeep/pods.h"

namespace railcheck {

namespace {

constexpr char kDraining[] =
    "drain_command: [drain, '{host}', 'why={reason}']\nresume_command: [resume, '{host}']\n";

TEST(Health, KeepsAFindingUntilItsPartIsTestedAgain) {
  Cluster cluster(SmallPod(kNightly));
  EXPECT_EQ(cluster.Health("gpu001").status(), "unknown");
  cluster.SetFaults(SlowAt("port:gpu002/0") + SlowAt("uplink:leaf001/swp5") +
                    FaultOn("host:gpu009", "low_memlock"));
  cluster.NextReport();
  EXPECT_EQ(cluster.Health("gpu001").status(), "ok");
  EXPECT_EQ(cluster.Health("gpu009").status(), "warning");
  EXPECT_THAT(cluster.Health("gpu002").summary(), HasSubstr("gpu002/0 is slow"));

  cluster.SetFaults(JobOn("gpu002"));
  cluster.NextReport();
  cluster.Restart();
  EXPECT_THAT(cluster.Open(), ElementsAre("fail low_bandwidth port:gpu002/0",
                                          "fail low_bandwidth uplink:leaf001/swp5"));
  EXPECT_EQ(cluster.Health("gpu002").status(), "critical");

  cluster.SetFaults("");
  cluster.Run(RequestFor("epilog", "gpu002"));
  EXPECT_THAT(cluster.Open(), ElementsAre("fail low_bandwidth uplink:leaf001/swp5"));
  EXPECT_EQ(cluster.Health("gpu002").status(), "ok");
  cluster.NextReport();
  EXPECT_THAT(cluster.Open(), IsEmpty());
}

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

bool IsWhole(Cluster& cluster, const v1::Report& report) {
  const StoredRun run = LoadRun(*cluster.store, report.run()).value();
  EXPECT_EQ(run.report.thinned(), !run.record.has_fabric());
  return !run.report.thinned();
}

TEST(Retention, AYearOfNightsLeavesTheDatabaseAtASteadySize) {
  const TempFolder folder;
  Cluster cluster(SmallPod(kNightly), "2027-01-01T00:00:00Z", folder.path());
  const v1::Report acceptance = cluster.Run(RequestFor("acceptance"));
  std::vector<double> sizes;
  for (int night = 0; night < 365; ++night) {
    ASSERT_EQ(cluster.NextReport().state(), "finished");
    sizes.push_back(std::filesystem::file_size(folder.path() + "/railcheck.db"));
  }
  // Each night still adds its summary, and nothing else.
  const double whole_night = sizes[29] / 30;
  const double late_night = (sizes[364] - sizes[64]) / 300;
  std::cout << "bytes a night: " << whole_night << " in the first month, " << late_night
            << " after the second; " << sizes[364] << " in all\n";
  EXPECT_LT(late_night, 1500);
  EXPECT_LT(late_night, whole_night / 50);
  EXPECT_TRUE(IsWhole(cluster, acceptance));
  EXPECT_EQ(cluster.store->ListRuns(0)->size(), 366);
  EXPECT_EQ(std::count_if(cluster.reports.begin(), cluster.reports.end(),
                          [&](const v1::Report& report) { return IsWhole(cluster, report); }),
            31);
}

TEST(Retention, KeepsBaselinesAcceptanceRunsAndRetestsWhateverTheSize) {
  Cluster cluster(SmallPod(absl::StrCat(kNightly, "retention: {size: 1MiB}")));
  cluster.SetFaults(SlowAt("port:gpu002/0"));
  const v1::Report by_hand = cluster.Run(RequestFor("quick"));
  std::vector<v1::Report> kept = {cluster.Run(RequestFor("acceptance")),
                                  cluster.Run(RequestFor("quick"))};
  v1::RunRequest retest;
  retest.set_retest_of("latest");
  kept.push_back(cluster.Run(retest));
  for (int i = 0; i < 2; ++i) {
    kept.push_back(cluster.NextReport());
    ASSERT_TRUE(cluster.store->SetBaseline(*cluster.store->FindRun("latest")).ok());
  }
  const v1::Report night = cluster.NextReport();
  for (int i = 0; i < 12; ++i) cluster.NextReport();
  for (const v1::Report& report : kept) EXPECT_TRUE(IsWhole(cluster, report)) << report.headline();
  EXPECT_FALSE(IsWhole(cluster, by_hand));
  EXPECT_TRUE(IsWhole(cluster, cluster.reports.back()));

  const StoredRun thin = LoadRun(*cluster.store, night.run()).value();
  EXPECT_EQ(thin.report.headline(), night.headline());
  EXPECT_THAT(Findings(thin.report), ElementsAre("low_bandwidth port:gpu002/0"));
  EXPECT_TRUE(BuildDetails(*cluster.store, night.run()).ok());
  EXPECT_THAT(CompareRuns(*cluster.store, night.run(), "latest").status().ToString(),
              HasSubstr("retention"));
  EXPECT_THAT(WriteMeasurements(*cluster.store, thin.number,
                                [](const std::string&) { return absl::OkStatus(); })
                  .ToString(),
              HasSubstr("retention"));
}

TEST(Retention, UnlessAskedDropsNothingOfARunThatWasStartedByHand) {
  Cluster cluster(SmallPod(""));
  const v1::Report by_hand = cluster.Run(RequestFor("nightly"));
  const v1::Report epilog = cluster.Run(RequestFor("epilog", "gpu001"));
  cluster.Run(RequestFor("quick"));
  cluster.Restart(absl::Hours(400 * 24));
  cluster.Pass(absl::Hours(1));
  EXPECT_TRUE(IsWhole(cluster, by_hand));
  EXPECT_FALSE(IsWhole(cluster, epilog));
}

}  // namespace

}  // namespace railcheck
