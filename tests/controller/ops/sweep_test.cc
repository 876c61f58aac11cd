// Sweeps, holds and the epilog check, beside jobs.

#include <set>

#include "controller/results/regressions.h"
#include "controller/results/stored_run.h"
#include "controller/store/run_chain.h"
#include "tests/controller/ops/pods.h"

namespace railcheck {

namespace {

using HostPairs = std::set<std::pair<HostId, HostId>>;

// The hosts that the last run's flows of that pattern joined.
HostPairs Measured(Cluster& cluster, v1::Pattern pattern = v1::PATTERN_UNSPECIFIED) {
  const StoredRun run = LoadRun(*cluster.store, "latest").value();
  HostPairs pairs;
  const absl::Status read =
      cluster.store->ForEachRound(run.number, run.record, [&](const RoundResult& result) {
        if (pattern != v1::PATTERN_UNSPECIFIED &&
            (result.round.retest ||
             run.record.profile().stages(result.round.stage).pattern() != pattern))
          return absl::OkStatus();
        for (const Connection& connection : result.round.connections)
          pairs.emplace(cluster.fabric.port(connection.src).host,
                        cluster.fabric.port(connection.dst).host);
        return absl::OkStatus();
      });
  EXPECT_TRUE(read.ok());
  return pairs;
}

bool LeavesFirstLeaves(const std::pair<HostId, HostId>& pair) {
  return (pair.first < 4) != (pair.second < 4);
}

TEST(Sweep, PassesAnIdleHealthyFabricAndCoversEveryPairWithinAWeek) {
  Cluster cluster(SmallPod(kNightly));
  HostPairs pairs;
  for (int night = 0; night < 6; ++night) {
    const v1::Report report = cluster.NextReport();
    ASSERT_EQ(report.verdict(), "pass") << SummaryText(report);
    EXPECT_EQ(report.sweep(), "nightly");
    EXPECT_EQ(report.coverage().uplinks().measured(), 24);
    pairs.merge(Measured(cluster, v1::PATTERN_PER_RAIL));
    EXPECT_EQ(pairs.size(), std::min(24 * (night + 1), 12 * 11));
    cluster.Restart();
  }
}

TEST(Sweep, SkipsABusyHostAndLoadsNoUplinkThatItsJobMayUse) {
  Cluster cluster(SmallPod(kNightly));
  cluster.SetFaults(JobOn("gpu002") + SlowAt("port:gpu003/1") + SlowAt("uplink:leaf002/swp5"));
  cluster.on_order = [](HostId host, const v1::ControllerMessage& order) {
    EXPECT_TRUE(host != 1 || order.has_look());
  };
  const v1::Report report = cluster.NextReport();
  EXPECT_THAT(Skipped(report), ElementsAre("gpu002: busy, train holds queue pairs"));
  EXPECT_THAT(Findings(report),
              ElementsAre("low_bandwidth port:gpu003/1", "low_bandwidth uplink:leaf002/swp5"));
  EXPECT_THAT(Measured(cluster), Each(Not(testing::Truly(LeavesFirstLeaves))));
  EXPECT_EQ(report.coverage().ports().measured(), 22);
  EXPECT_EQ(report.coverage().uplinks().measured(), 16);
  EXPECT_EQ(cluster.Health("gpu002").status(), "unknown");
}

TEST(Sweep, SkippedIsNotPassed) {
  Cluster cluster(SmallPod(kNightly));
  cluster.SetFaults(JobOn("gpu002") + FaultOn("host:gpu012", "down"));
  cluster.Hold("gpu007", true);
  const v1::Report report = cluster.NextReport();
  EXPECT_EQ(report.verdict(), "incomplete");
  EXPECT_THAT(report.headline(), HasSubstr("9 of 12 hosts, 2 rails; 3 skipped"));
  EXPECT_THAT(Skipped(report), UnorderedElementsAre(HasSubstr("gpu002: busy"), "gpu007: held",
                                                    "gpu012: no agent was connected"));
}

TEST(Sweep, WithLeaveItLoadsSharedUplinksAndConvictsNoneForItsRate) {
  Cluster cluster(SmallPod("sweeps: [{at: '02:30', load_uplinks: true}]\nwatch: false"));
  cluster.SetFaults(JobOn("gpu002") + SlowAt("uplink:leaf001/swp5") +
                    FaultOn("uplink:leaf004/swp6", "blackhole"));
  const v1::Report report = cluster.NextReport();
  EXPECT_THAT(Measured(cluster), Contains(testing::Truly(LeavesFirstLeaves)));
  EXPECT_THAT(Findings(report), ElementsAre("unreachable uplink:leaf004/swp6"));
  EXPECT_THAT(Findings(report, "warn"), Contains("disturbed uplink:leaf001/swp5"));
}

TEST(Sweep, WithoutCablingItKeepsToTheLeavesThatLldpNames) {
  v1::FabricSpec spec = FabricFrom(absl::StrCat(
      "hosts: gpu[1-6]\nrails: [a]\nlink_speed: 400G\nskip_checks: [cabling]\n", kNightly));
  Cluster cluster(spec);
  cluster.SetFaults(JobOn("gpu6"));
  cluster.on_answer = [](HostId host, v1::AgentMessage& answer) {
    if (answer.has_surveyed())
      answer.mutable_surveyed()
          ->mutable_rails(0)
          ->mutable_facts()
          ->mutable_wires(0)
          ->mutable_neighbour()
          ->set_system_name(absl::StrCat("leaf", host / 2));
  };
  const v1::Report report = cluster.NextReport();
  EXPECT_EQ(Measured(cluster), HostPairs({{0, 1}, {1, 0}, {2, 3}, {3, 2}}));
  EXPECT_EQ(report.ports(4).verdict(), "untested");
}

TEST(Sweep, LeavesAHostWithinARoundOfAJobsStartAndFailsNothingThatTheJobSlowed) {
  for (int turns_before = 0; turns_before < 26; turns_before += 3) {
    Cluster cluster(SmallPod(kNightly));
    int turns = 0;
    bool has_timetable = false;
    cluster.on_order = [&](HostId host, const v1::ControllerMessage& order) {
      turns += host == 1 && StartsProbes(order) ? 1 : 0;
      has_timetable |= order.has_timetable();
    };
    cluster.Until([&] { return turns > turns_before; }, absl::Hours(3));
    cluster.SetFaults(JobOn("gpu002") + SlowAt("host:gpu002") + SlowAt("uplink:leaf001/swp5"));
    // A timetable is ordered ahead, so the next may go out before this one has begun.
    const int may_go_out = has_timetable ? 1 : 0;
    const v1::Report report = cluster.NextReport();
    EXPECT_LE(turns, turns_before + 1 + may_go_out);
    EXPECT_EQ(report.verdict(), "incomplete") << SummaryText(report);
    EXPECT_THAT(Skipped(report),
                ElementsAre("gpu002: left during the run; busy, train holds queue pairs"));
    EXPECT_EQ(cluster.Health("gpu009").status(), "ok");
    if (turns_before == 0) {
      EXPECT_EQ(cluster.Health("gpu002").status(), "unknown");
    }
  }
}

TEST(Sweep, LeavesAHostThatIsHeldDuringTheRoutingExperiments) {
  Cluster cluster(SmallPod(kNightly));
  int traces = 0;
  cluster.on_order = [&](HostId host, const v1::ControllerMessage& order) {
    traces += host == 1 && order.has_trace() ? 1 : 0;
  };
  cluster.Until([&] { return traces > 0; }, absl::Hours(3));
  cluster.Hold("gpu002", true);
  EXPECT_THAT(Skipped(cluster.NextReport()), ElementsAre(HasSubstr("gpu002: left during the run")));
  EXPECT_EQ(traces, 1);
}

TEST(Sweep, RecordsWhenLearnedUplinksWereTested) {
  Cluster cluster(MadeFabric({.hosts = 8,
                              .rails = 1,
                              .hosts_per_leaf = 4,
                              .spines = 4,
                              .addresses = false,
                              .more_keys = kNightly}));
  ASSERT_EQ(cluster.NextReport().verdict(), "pass");
  for (const auto& result : cluster.fabric_health->results->uplinks)
    EXPECT_EQ(result.value_or(Store::UplinkResult()).summary.verdict(), "pass");
}

TEST(Sweep, TrafficAloneMakesAHostBusyAndExcusesWhatItMayHaveCaused) {
  Cluster cluster(SmallPod(kNightly));
  cluster.SetFaults(SlowAt("port:gpu002/0"));
  int looks = 0;
  cluster.on_answer = [&](HostId host, v1::AgentMessage& answer) {
    if (host == 1 && answer.has_activity() && ++looks > 1)
      answer.mutable_activity()->mutable_rails(0)->set_bps(1e9);
  };
  const v1::Report first = cluster.NextReport();
  EXPECT_EQ(first.verdict(), "incomplete");
  EXPECT_THAT(cluster.Open(), ElementsAre("warn disturbed port:gpu002/0"));
  EXPECT_THAT(Skipped(cluster.NextReport()), ElementsAre("gpu002: busy, there is RDMA traffic"));
}

TEST(Sweep, BelievesTheBusyCommandAndTestsNothingIfThatFails) {
  Cluster cluster(SmallPod(absl::StrCat(kNightly, "busy_command: [squeue, -h]")));
  cluster.on_command = [](const std::string&) {
    return "gpu[001-002],login1\ngpu009.example.org gpu001\n";
  };
  EXPECT_THAT(Skipped(cluster.NextReport()),
              ElementsAre("gpu[001-002,009]: busy, by busy_command"));
  EXPECT_THAT(cluster.commands, Each("squeue|-h"));

  int calls = 0;
  cluster.on_command = [&](const std::string&) { return ++calls > 1 ? "gpu005" : ""; };
  EXPECT_THAT(Skipped(cluster.NextReport()),
              ElementsAre("gpu005: left during the run; busy, by busy_command"));

  cluster.on_command = [](const std::string&) { return absl::UnknownError("no slurmctld"); };
  const v1::Report report = cluster.NextReport();
  EXPECT_THAT(Skipped(report), ElementsAre("gpu[001-012]: busy_command failed: no slurmctld"));
  EXPECT_EQ(report.state(), "cancelled");  // So that it counts as a sweep that did not run.
}

TEST(Sweep, AnAgentThatDoesNotSayIsNotTakenForIdle) {
  Cluster cluster(SmallPod(kNightly));
  cluster.on_answer = [](HostId host, v1::AgentMessage& answer) {
    if (host == 0) answer.clear_activity();
  };
  EXPECT_THAT(Skipped(cluster.NextReport()),
              ElementsAre(HasSubstr("gpu001: the agent did not say")));
}

TEST(Sweep, TakesTheLongestUntestedHostsThatFitItsBudget) {
  Cluster cluster(
      SmallPod("profiles: {slow: [{pattern: per_rail, probes: [write_bw, read_bw], duration: "
               "5s}]}\nsweeps: [{at: '02:30', profile: slow, budget: 50s}]\nwatch: false"));
  for (const char* hosts : {"gpu[001-004]", "gpu[005-008]", "gpu[009-012]", "gpu[001-004]"}) {
    const v1::Report report = cluster.NextReport();
    EXPECT_EQ(report.hosts().list(), hosts);

    EXPECT_THAT(Skipped(report), ElementsAre(HasSubstr("beyond the time budget")));
    EXPECT_EQ(report.coverage().pairs().measured(), 24);
  }
}

TEST(Sweep, EndsWithItsBudgetAndKeepsWhatItsFirstStageFound) {
  Cluster cluster(
      SmallPod("profiles: {slow: [{pattern: line_rate}, {pattern: soak, duration: 1h}]}\nsweeps: "
               "[{at: '02:30', profile: slow, budget: 30s}]\nwatch: false"));
  const v1::Report report = cluster.NextReport();
  EXPECT_LE(report.duration_seconds(), 30);
  EXPECT_GE(report.duration_seconds(), 28);
  EXPECT_EQ(report.verdict(), "incomplete");
  EXPECT_THAT(report.gaps(), Contains("the sweep's time budget ran out"));
  EXPECT_EQ(cluster.Health("gpu001").status(), "ok");
}

TEST(Sweep, GoesOnToTheNextSliceThoughItsBudgetRanOut) {
  Cluster cluster(SmallPod("sweeps: [{at: '02:30', budget: 22s}]\nwatch: false"));
  cluster.on_answer = [](HostId, v1::AgentMessage& answer) { answer.clear_reread(); };
  HostPairs pairs;
  for (int night = 0; night < 2; ++night) {
    ASSERT_THAT(cluster.NextReport().gaps(), Contains("the sweep's time budget ran out"));
    const size_t before = pairs.size();
    pairs.merge(Measured(cluster, v1::PATTERN_PER_RAIL));
    EXPECT_GT(pairs.size(), before);
  }
}

TEST(Sweep, TakesNoPairForTestedThatItsBudgetDidNotReach) {
  Cluster cluster(SmallPod("sweeps: [{at: '02:30', budget: 23s}]\nwatch: false"));
  cluster.on_answer = [](HostId host, v1::AgentMessage& answer) {
    if (host == 11) answer.clear_surveyed();  // The wait for it is not in the plan.
  };
  ASSERT_EQ(cluster.NextReport().state(), "finished");
  ASSERT_THAT(Measured(cluster, v1::PATTERN_PER_RAIL), IsEmpty());
  v1::PairAges ages;
  ASSERT_TRUE(cluster.store->LoadState("pair_ages", ages).ok());
  EXPECT_THAT(ages.ages(), Not(Contains('\0')));
}

TEST(Sweep, WarnsOfWhatIsWorseThanTheBaselineUntilItIsAsGoodAgain) {
  Cluster cluster(
      SmallPod(absl::StrCat(kNightly, "limits: {bandwidth: 70%, duplex_bandwidth: 60%}")));
  const v1::Report first = cluster.Run(RequestFor("quick"));
  ASSERT_TRUE(cluster.store->SetBaseline(*cluster.store->FindRun("latest")).ok());
  cluster.SetFaults(FaultOn("port:gpu005/1", "slow, factor: 0.85"));
  const v1::Report report = cluster.NextReport();
  EXPECT_EQ(report.baseline(), first.run());
  EXPECT_EQ(report.verdict(), "pass");
  cluster.Run(RequestFor("quick"));  // It is not compared, and so clears nothing.
  EXPECT_THAT(cluster.Open(), ElementsAre("warn regression port:gpu005/1"));
  cluster.SetFaults("");
  cluster.NextReport();
  EXPECT_THAT(cluster.Open(), IsEmpty());
}

TEST(Sweep, TakesOneOddFigureForNoRegression) {
  Cluster cluster(SmallPod(kNightly));
  v1::Report report = cluster.Run(RequestFor("quick"));
  ASSERT_TRUE(cluster.store->SetBaseline(*cluster.store->FindRun("latest")).ok());
  report.clear_findings();
  report.mutable_ports(0)->set_write_send_gbps(375);
  report.mutable_ports(1)->set_write_send_gbps(375);
  report.mutable_ports(1)->set_read_send_gbps(375);
  const std::vector<StoredRun> baseline = *LoadChain(*cluster.store, "baseline");
  Results results{.coverage = Coverage(cluster.fabric)};
  AddRegressions(cluster.fabric, baseline, baseline[0].record.profile(), report, {}, results);
  ASSERT_EQ(results.findings.size(), 1);
  EXPECT_THAT(results.findings[0].suspects, ElementsAre(Part::Port(1)));
}

TEST(Holds, OutliveARestartAndYieldOnlyToIncludeBusy) {
  Cluster cluster(SmallPod(""));
  cluster.Hold("GPU002,gpu003", true);
  cluster.Restart();
  EXPECT_THAT(Skipped(cluster.Run(RequestFor("quick"))), ElementsAre("gpu[002-003]: held"));
  v1::RunRequest request = RequestFor("quick", "gpu002");
  EXPECT_THAT(Skipped(cluster.Run(request)), ElementsAre("gpu002: held"));
  request.set_include_busy(true);
  const v1::Report named = cluster.Run(request);
  EXPECT_EQ(named.verdict(), "pass");
  EXPECT_EQ(named.hosts().borrowed(), "gpu[001,004]");
  cluster.Hold("gpu[002-004]", false);
  EXPECT_EQ(cluster.Run(RequestFor("quick")).verdict(), "pass");
}

TEST(OneHost, BorrowsOnlyIdlePartners) {
  Cluster cluster(SmallPod(""));
  cluster.SetFaults(JobOn("gpu002"));
  EXPECT_EQ(cluster.Run(RequestFor("quick", "gpu001")).hosts().borrowed(), "gpu[003-004]");
}

TEST(Epilog, ChecksTheHostsOfAJobTogetherWithinFiveSeconds) {
  Cluster cluster(SmallPod(""));
  cluster.SetFaults(JobOn("gpu002") + JobOn("gpu012") + SlowAt("port:gpu006/0"));
  const std::string first = cluster.manager->Submit(RequestFor("epilog", "gpu001"))->run();
  cluster.Pass(absl::Milliseconds(100));
  EXPECT_EQ(cluster.manager->Submit(RequestFor("epilog", "gpu006"))->run(), first);
  const v1::Report report = cluster.NextReport();
  EXPECT_EQ(report.hosts().borrowed(), "gpu[003-005,007]");
  EXPECT_EQ(cluster.Health("gpu001").status(), "ok");
  EXPECT_EQ(cluster.Health("gpu006").status(), "critical");
  const v1::Report sound = cluster.Run(RequestFor("epilog", "gpu009"));
  EXPECT_EQ(sound.verdict(), "pass") << SummaryText(sound);
  EXPECT_LT(sound.duration_seconds(), 5);
}

TEST(Epilog, DoesNotWaitBehindAnotherRun) {
  Cluster cluster(SmallPod(""));
  ASSERT_TRUE(cluster.manager->Submit(RequestFor("acceptance")).ok());
  EXPECT_TRUE(absl::IsAborted(cluster.manager->Submit(RequestFor("epilog", "gpu001")).status()));
}

TEST(Retest, RefusesASweepAndKeepsTheSliceOfANightlyRun) {
  Cluster cluster(SmallPod(kNightly));
  cluster.SetFaults(SlowAt("port:gpu002/0"));
  cluster.NextReport();
  v1::RunRequest retest;
  retest.set_retest_of("latest");
  EXPECT_THAT(cluster.manager->Submit(retest).status().ToString(), HasSubstr("--idle-only"));
  cluster.Run(RequestFor("nightly"));
  cluster.SetFaults("");
  const v1::Report report = cluster.Run(retest);
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  EXPECT_THAT(cluster.Open(), IsEmpty());
}

TEST(Retest, TestsAHostThatHasBeenHeldSinceOnlyWithIncludeBusy) {
  Cluster cluster(SmallPod(""));
  cluster.SetFaults(SlowAt("port:gpu002/0"));
  cluster.Run(RequestFor("quick"));
  cluster.Hold("gpu002", true);
  v1::RunRequest retest;
  retest.set_retest_of("latest");
  cluster.SetFaults("");
  const v1::Report report = cluster.Run(retest);
  EXPECT_THAT(Skipped(report), ElementsAre("gpu002: held"));
  EXPECT_THAT(Findings(report), ElementsAre("low_bandwidth port:gpu002/0"));
  retest.set_retest_of(report.run());
  retest.set_include_busy(true);
  EXPECT_EQ(cluster.Run(retest).verdict(), "pass");
}

}  // namespace

}  // namespace railcheck
