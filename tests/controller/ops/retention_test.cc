// Retention, and which run is the latest.

#include <filesystem>

#include "controller/report/details.h"
#include "controller/report/measurements_csv.h"
#include "controller/results/comparison.h"
#include "controller/results/stored_run.h"
#include "controller/store/run_chain.h"
#include "tests/controller/ops/pods.h"

namespace railcheck {

namespace {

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

TEST(Retention, AnEpilogCheckIsNeverTheLatestRun) {
  Cluster cluster(SmallPod("retention: {age: 30d}"));
  cluster.Run(RequestFor("epilog", "gpu001"));
  EXPECT_THAT(cluster.store->FindRun("latest").status().ToString(), HasSubstr("only epilog"));
  const v1::Report quick = cluster.Run(RequestFor("quick"));
  cluster.Run(RequestFor("epilog", "gpu001"));
  EXPECT_EQ(LoadRun(*cluster.store, "latest")->report.run(), quick.run());
  cluster.Restart(absl::Hours(400 * 24));
  cluster.Pass(absl::Hours(1));
  EXPECT_TRUE(IsWhole(cluster, quick));
}

std::string LatestId(Cluster& cluster) {
  return LoadRun(*cluster.store, "latest").value().report.run();
}

v1::Report RetestLatest(Cluster& cluster) {
  v1::RunRequest request;
  request.set_retest_of("latest");
  return cluster.Run(request);
}

TEST(Latest, IsNoProbeAndNoPassOfSomeHostsOrRails) {
  Cluster cluster(SmallPod("exclude: [gpu012]\nretention: {age: 30d}"));
  cluster.SetFaults(SlowAt("port:gpu002/0"));
  const v1::Report whole = cluster.Run(RequestFor("quick"));
  ASSERT_EQ(whole.verdict(), "fail");
  v1::RunRequest probe;
  probe.set_probe_src("gpu003/0");
  probe.set_probe_dst("gpu004/0");
  v1::RunRequest rail = RequestFor("quick");
  rail.set_rails("1");
  for (const v1::RunRequest& request :
       {probe, rail, RequestFor("quick", "gpu003"), RequestFor("quick", "gpu[001-002]")}) {
    cluster.Run(request);
    EXPECT_EQ(LatestId(cluster), whole.run());
  }
  cluster.Restart(absl::Hours(400 * 24));
  cluster.Pass(absl::Hours(1));
  EXPECT_TRUE(IsWhole(cluster, whole));
  const v1::Report retest = RetestLatest(cluster);
  EXPECT_EQ(retest.retest_of(), whole.run());
  EXPECT_EQ(LatestId(cluster), retest.run());
  const v1::Report all_named = cluster.Run(RequestFor("quick", "gpu[001-011]"));
  EXPECT_EQ(LatestId(cluster), all_named.run());
}

TEST(Latest, IsAFailureOfSomeHostsSinceTheFabricPassedUntilThatIsRepaired) {
  Cluster cluster(SmallPod("retention: {age: 30d}"));
  const v1::Report whole = cluster.Run(RequestFor("quick"));
  ASSERT_EQ(whole.verdict(), "pass");
  cluster.SetFaults(SlowAt("port:gpu002/0"));
  const v1::Report some = cluster.Run(RequestFor("quick", "gpu[001-004]"));
  ASSERT_EQ(cluster.Run(RequestFor("quick", "gpu[005-008]")).verdict(), "pass");
  EXPECT_EQ(LatestId(cluster), some.run());
  cluster.Restart(absl::Hours(400 * 24));
  cluster.Pass(absl::Hours(1));
  EXPECT_TRUE(IsWhole(cluster, whole));
  cluster.SetFaults("");
  EXPECT_EQ(RetestLatest(cluster).retest_of(), some.run());
  EXPECT_EQ(LatestId(cluster), whole.run());
}

TEST(Latest, IsTheNewestOfRunsThatAreAllPartial) {
  Cluster cluster(SmallPod(""));
  cluster.Run(RequestFor("quick", "gpu[001-008]"));
  const v1::Report second = cluster.Run(RequestFor("quick", "gpu[009-012]"));
  EXPECT_EQ(RetestLatest(cluster).retest_of(), second.run());
}

TEST(Latest, IsARunThatWasCutShortAndNoneThatWasCancelledInTheQueue) {
  Cluster cluster(SmallPod(""));
  const v1::Report passed = cluster.Run(RequestFor("quick"));
  const auto submit = [&](const std::string& hosts) {
    return cluster.manager->Submit(RequestFor("acceptance", hosts)).value().run();
  };
  const auto cancel_latest = [&] {
    const RunNumber run = cluster.store->FindRunInProgress("latest").value();
    return cluster.manager->Cancel(cluster.store->LoadReport(run)->run()).value().run();
  };
  submit("");
  cancel_latest();
  EXPECT_EQ(LatestId(cluster), passed.run());

  const std::string running = submit("");
  cluster.Pass(absl::Seconds(3));
  const std::string queued = submit("gpu[001-002]");
  EXPECT_EQ(LatestId(cluster), running);
  EXPECT_EQ(cancel_latest(), queued);
  EXPECT_EQ(cancel_latest(), running);
  EXPECT_EQ(LatestId(cluster), running);
}

}  // namespace

}  // namespace railcheck
