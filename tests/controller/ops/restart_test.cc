// Runs whose controller is killed or stopped.

#include <map>
#include <set>
#include <tuple>

#include "tests/controller/ops/pods.h"

namespace railcheck {

namespace {

using Screenings = std::map<std::tuple<int, PortId, PortId, v1::Probe>, int>;

// How often each probe of each pair is stored, in the stages that have fixed pairs.
Screenings StoredScreenings(Cluster& cluster, const v1::Report& report) {
  const RunNumber run = *cluster.store->FindRun(report.run());
  const v1::RunRecord record = *cluster.store->LoadRecord(run);
  Screenings counts;
  EXPECT_TRUE(cluster.store
                  ->ForEachRound(
                      run, record,
                      [&](const RoundResult& result) {
                        const Round& round = result.round;
                        const v1::Pattern pattern = record.profile().stages(round.stage).pattern();
                        if (round.retest || round.attempt > 0 ||
                            (pattern != v1::PATTERN_LINE_RATE && pattern != v1::PATTERN_PER_RAIL &&
                             pattern != v1::PATTERN_CROSS_RAIL))
                          return absl::OkStatus();
                        for (const Flow& flow : round.flows)
                          ++counts[{round.stage, round.ConnectionOf(flow).src,
                                    round.ConnectionOf(flow).dst, flow.probe}];
                        return absl::OkStatus();
                      })
                  .ok());
  return counts;
}

std::set<std::string> FailuresOf(const v1::Report& report) {
  std::set<std::string> failures;
  for (const v1::ReportFinding& finding : report.findings()) {
    if (finding.severity() == "fail") failures.insert(finding.kind() + " " + finding.suspects(0));
  }
  return failures;
}

int RoundsOf(Cluster& cluster, RunNumber run) {
  int rounds = 0;
  EXPECT_TRUE(cluster.store
                  ->ForEachEntry(run,
                                 [&](const v1::JournalEntry& entry) {
                                   rounds += entry.has_round() ? 1 : 0;
                                   return absl::OkStatus();
                                 })
                  .ok());
  return rounds;
}

// Kills the controller at random moments, mostly less than `longest` apart.
v1::Report RunWithKills(Cluster& cluster, const v1::RunRequest& request, absl::Duration longest,
                        int& kills) {
  const size_t before = cluster.reports.size();
  const auto has_ended = [&] { return cluster.reports.size() > before; };
  const RunNumber run = *cluster.store->FindRun(cluster.manager->Submit(request)->run());
  for (int i = 0; i < 1000; ++i) {
    const int rounds = RoundsOf(cluster, run);
    // A controller gives up a run that gets nowhere.
    while ((*cluster.store->Resumptions())[run].restarts_without_a_round() > 2 &&
           RoundsOf(cluster, run) == rounds)
      cluster.Until(has_ended, absl::Milliseconds(500));
    cluster.Until(has_ended, longest * (Mix(kills, 7) % 1000) / 1000);
    if (has_ended()) return cluster.reports.back();
    cluster.Restart(absl::Seconds(3));
    ++kills;
  }
  return {};
}

TEST(Restart, LosesAndDoublesNothingAndReachesTheSameVerdict) {
  int kills = 0;
  for (const std::string& faults :
       {std::string(), SlowAt("port:gpu002/1") + FaultOn("uplink:leaf002/swp6", "loss, rate: 0.01"),
        FaultOn("port:gpu007/0", "blackhole") + FaultOn("host:gpu012", "down")}) {
    SCOPED_TRACE(faults);
    Cluster calm(SmallPod(""));
    calm.SetFaults(faults);
    const v1::Report wanted = calm.Run(RequestFor("acceptance"));

    Cluster cluster(SmallPod(""));
    cluster.SetFaults(faults);
    const v1::Report report =
        RunWithKills(cluster, RequestFor("acceptance"), absl::Milliseconds(2500), kills);
    ASSERT_EQ(report.state(), kFinished);
    EXPECT_EQ(report.verdict(), wanted.verdict()) << SummaryText(report);

    EXPECT_EQ(FailuresOf(report), FailuresOf(wanted));
    EXPECT_EQ(report.coverage().pairs().measured(), wanted.coverage().pairs().measured());
    EXPECT_EQ(report.coverage().uplinks().measured(), wanted.coverage().uplinks().measured());
    EXPECT_EQ(StoredScreenings(cluster, report), StoredScreenings(calm, wanted));
    EXPECT_THAT(report.notes(), Contains(HasSubstr("of the controller")));
    EXPECT_TRUE(cluster.store->Resumptions()->empty());
  }
  EXPECT_GE(kills, 100);
}

TEST(Restart, CarriesOnARetestASoakAndARunOnOneHost) {
  Cluster cluster(SmallPod(""));
  cluster.SetFaults(SlowAt("port:gpu002/1"));
  int kills = 0;
  const v1::Report alone =
      RunWithKills(cluster, RequestFor("quick", "gpu002"), absl::Seconds(2), kills);
  EXPECT_THAT(FailuresOf(alone), ElementsAre("low_bandwidth port:gpu002/1"));
  cluster.Hold("gpu009", true);
  const v1::Report first = RunWithKills(cluster, RequestFor("quick"), absl::Seconds(2), kills);
  EXPECT_THAT(Skipped(first), ElementsAre(HasSubstr("gpu009")));
  cluster.Hold("gpu009", false);
  cluster.SetFaults("");
  v1::RunRequest retest;
  retest.set_retest_of(first.run());
  EXPECT_EQ(RunWithKills(cluster, retest, absl::Seconds(5), kills).verdict(), "pass");
  v1::RunRequest soak = RequestFor("soak");
  soak.set_duration_seconds(300);
  EXPECT_EQ(RunWithKills(cluster, soak, absl::Seconds(100), kills).verdict(), "pass");
  EXPECT_GE(kills, 8);
}

TEST(Restart, KeepsTheQueueAndGoesOnWithoutAnAgentThatStaysAway) {
  Cluster cluster(SmallPod(""));
  const std::string first = cluster.manager->Submit(RequestFor("acceptance"))->run();
  const std::string second = cluster.manager->Submit(RequestFor("quick", "gpu[001-004]"))->run();
  for (int i = 0; i < 7; ++i) {
    cluster.Pass(absl::Seconds(4));
    cluster.Restart();
  }
  cluster.SetFaults(FaultOn("host:gpu012", "down"));
  const v1::Report report = cluster.NextReport();
  EXPECT_EQ(report.run(), first);
  EXPECT_EQ(report.state(), kFinished);
  EXPECT_EQ(report.verdict(), "incomplete");
  EXPECT_THAT(FailuresOf(report), IsEmpty());
  EXPECT_EQ(cluster.NextReport().run(), second);
}

TEST(Restart, CountsNeitherALongWaitNorAStartThatFailed) {
  Cluster cluster(SmallPod(""));
  cluster.SetFaults(FaultOn("host:gpu012", "down"));
  v1::RunRequest request = RequestFor("quick");
  request.set_wait_for_agents_seconds(7200);
  ASSERT_TRUE(cluster.manager->Submit(request).ok());
  cluster.Pass(absl::Hours(1));
  for (int i = 0; i < 7; ++i) {
    cluster.Restart();
    cluster.manager->Unload();
  }
  cluster.Restart();
  cluster.SetFaults("");
  EXPECT_EQ(cluster.NextReport().verdict(), "pass");
}

TEST(Restart, AStopReleasesTheAgentsAndIsNotCountedAgainstTheRun) {
  Cluster calm(SmallPod(""));
  const v1::Report wanted = calm.Run(RequestFor("acceptance"));

  Cluster cluster(SmallPod(""));
  ASSERT_TRUE(cluster.manager->Submit(RequestFor("acceptance")).ok());
  const std::string queued = cluster.manager->Submit(RequestFor("quick"))->run();
  cluster.Pass(absl::Seconds(3));
  std::set<HostId> released;
  cluster.on_order = [&](HostId host, const v1::ControllerMessage& order) {
    if (order.end_run()) released.insert(host);
  };
  for (int i = 0; i < 7; ++i) {
    cluster.manager->Suspend();
    EXPECT_EQ(released.size(), cluster.fabric.hosts().size());
    EXPECT_EQ(cluster.manager->Progress().size(), 2U);
    cluster.Restart(absl::Minutes(29));
  }
  ASSERT_THAT(cluster.reports, IsEmpty());
  const v1::Report report = cluster.NextReport();
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  EXPECT_EQ(StoredScreenings(cluster, report), StoredScreenings(calm, wanted));
  EXPECT_EQ(cluster.NextReport().run(), queued);
}

TEST(Restart, AStopEndsWhatCannotBeCarriedOn) {
  v1::RunRequest idle = RequestFor("acceptance");
  idle.set_idle_only(true);
  for (const auto& [request, seconds] :
       {std::pair(idle, 3), std::pair(RequestFor("failover"), 30)}) {
    Cluster cluster(SmallPod(""));
    ASSERT_TRUE(cluster.manager->Submit(request).ok());
    cluster.Pass(absl::Seconds(seconds));
    cluster.manager->Suspend();
    ASSERT_EQ(cluster.reports.size(), 1U);
    EXPECT_EQ(cluster.reports[0].state(), kInterrupted);
    EXPECT_TRUE(cluster.store->Resumptions()->empty());
  }
}

void ExpectGivenUp(Cluster& cluster, const std::string& why) {
  const v1::Report report = *cluster.store->LoadReport(*cluster.store->FindRun("latest"));
  EXPECT_EQ(report.state(), kInterrupted);
  EXPECT_EQ(report.verdict(), "incomplete");
  EXPECT_THAT(report.gaps(), Contains(HasSubstr(why)));
  EXPECT_THAT(cluster.manager->Progress(), IsEmpty());
  EXPECT_TRUE(cluster.store->Resumptions()->empty());
}

TEST(Restart, ReplaysOnlyAJournalOfItsOwnJudge) {
  Cluster cluster(SmallPod(""));
  ASSERT_TRUE(cluster.manager->Submit(RequestFor("acceptance")).ok());
  cluster.Pass(absl::Seconds(3));
  const RunNumber run = *cluster.store->FindRun("latest");
  v1::RunRecord record = *cluster.store->LoadRecord(run);
  record.clear_judge();
  ASSERT_TRUE(cluster.store->SaveRecord(run, record).ok());
  cluster.Restart();
  ExpectGivenUp(cluster, "another release began it");
}

TEST(Restart, KeepsInHealthWhatACrashedSweepHadFound) {
  const TempFolder folder;
  {
    Cluster cluster(SmallPod(kNightly), "2027-01-04T02:29:00Z", folder.path());
    cluster.SetFaults(SlowAt("port:gpu002/1"));
    const auto has_found = [&] {
      const std::vector<v1::RunProgress> runs = cluster.manager->Progress();
      return !runs.empty() && runs[0].faults() > 0;
    };
    ASSERT_LT(cluster.Until(has_found, absl::Minutes(5)), absl::Minutes(5));
    ASSERT_THAT(cluster.reports, IsEmpty());
  }
  for (int restarts = 0; restarts < 2; ++restarts) {
    const Cluster cluster(SmallPod(kNightly), "2027-01-04T04:00:00Z", folder.path());
    EXPECT_THAT(cluster.Open(), ElementsAre("fail low_bandwidth port:gpu002/1"));
    EXPECT_EQ(cluster.Health("gpu002").status(), "critical");
  }
}

TEST(Restart, GivesUpARunThatIsOldStuckAFailoverOrOfAnotherFabric) {
  const TempFolder folder;
  const auto begin = [](Cluster& cluster) {
    ASSERT_TRUE(cluster.manager->Submit(RequestFor("acceptance")).ok());
    cluster.Pass(absl::Seconds(3));
  };
  {
    Cluster cluster(SmallPod(""), "2027-01-04T00:00:00Z", folder.path());
    begin(cluster);
    cluster.Restart(absl::Minutes(31));
    ExpectGivenUp(cluster, "away for more than 30 min");
    begin(cluster);
    for (int i = 0; i < 7; ++i) cluster.Restart();
    ExpectGivenUp(cluster, "without getting further");
    ASSERT_TRUE(cluster.manager->Submit(RequestFor("failover")).ok());
    cluster.Pass(absl::Seconds(30));
    cluster.Restart();
    ExpectGivenUp(cluster, "from beginning to end");
    begin(cluster);
  }
  Cluster changed(SmallPod("rate_limit: 200G"), "2027-01-04T00:32:00Z", folder.path());
  ExpectGivenUp(changed, "the fabric file has changed");
}

}  // namespace

}  // namespace railcheck
