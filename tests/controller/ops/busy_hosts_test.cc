// Runs, retests and probes that an operator starts beside jobs and held parts.

#include "tests/controller/ops/pods.h"

namespace railcheck {

namespace {

v1::RunRequest RetestAfter(const v1::Report& report) {
  v1::RunRequest request;
  request.set_retest_of(report.run());
  return request;
}

v1::RunRequest ProbeBetween(const std::string& src, const std::string& dst) {
  v1::RunRequest request;
  request.set_probe_src(src);
  request.set_probe_dst(dst);
  return request;
}

absl::Status HoldForSeconds(Cluster& cluster, const std::string& parts, double seconds) {
  v1::HoldRequest request;
  request.set_hosts(parts);
  request.set_seconds(seconds);
  return cluster.manager->SetHold(request, /*held=*/true).status();
}

// The watch goes on beside jobs.
void ExpectOnlyLooksAt(Cluster& cluster, HostId busy) {
  cluster.on_order = [busy](HostId host, const v1::ControllerMessage& order) {
    EXPECT_TRUE(host != busy || order.has_look() || order.has_watch() || order.has_watch_trace());
  };
}

TEST(BusyHosts, ARunSkipsThemAndTheirUplinksAndIsCarriedOnAfterARestart) {
  Cluster cluster(SmallPod(""));
  cluster.SetFaults(JobOn("gpu002") + SlowAt("host:gpu002") + SlowAt("uplink:leaf001/swp5"));
  ExpectOnlyLooksAt(cluster, 1);
  ASSERT_TRUE(cluster.manager->Submit(RequestFor("acceptance")).ok());
  cluster.Pass(absl::Seconds(8));
  cluster.Restart();
  const v1::Report report = cluster.NextReport();
  EXPECT_EQ(report.state(), "finished");
  EXPECT_EQ(report.verdict(), "incomplete") << SummaryText(report);
  EXPECT_THAT(Skipped(report), ElementsAre("gpu002: busy, train holds queue pairs"));
  EXPECT_THAT(report.gaps(), Contains(HasSubstr("--include-busy")));
  EXPECT_EQ(report.coverage().uplinks().measured(), 16);

  cluster.on_order = nullptr;
  cluster.SetFaults("");
  EXPECT_EQ(cluster.Run(RetestAfter(report)).verdict(), "pass");
}

TEST(BusyHosts, AJobOutsideTheRunKeepsItsUplinksFromPassing) {
  Cluster cluster(SmallPod(""));
  cluster.SetFaults(JobOn("gpu001"));
  const v1::Report report = cluster.Run(RequestFor("acceptance", "gpu[002-012]"));
  EXPECT_EQ(report.verdict(), "incomplete");
  EXPECT_THAT(report.gaps(), Contains(HasSubstr("the uplinks that jobs may be using")));
  EXPECT_EQ(cluster.Run(RequestFor("quick", "gpu[005-012]")).verdict(), "pass");
}

TEST(BusyHosts, AJobThatStartsIsLeftAloneEvenIfTheControllerWasAway) {
  for (const bool restarts : {false, true}) {
    Cluster cluster(SmallPod(""));
    ASSERT_TRUE(cluster.manager->Submit(RequestFor("acceptance")).ok());
    cluster.Pass(absl::Seconds(8));
    cluster.SetFaults(JobOn("gpu002") + SlowAt("host:gpu002"));
    if (restarts) cluster.Restart();
    cluster.Pass(absl::Seconds(5));
    ExpectOnlyLooksAt(cluster, 1);
    cluster.Restart();
    const v1::Report report = cluster.NextReport();
    EXPECT_EQ(report.state(), "finished");
    EXPECT_EQ(report.verdict(), "incomplete") << SummaryText(report);
    EXPECT_THAT(Skipped(report), ElementsAre(HasSubstr("gpu002: left during the run")));
  }
}

TEST(BusyHosts, AJobStopsTheTimetablesThatWereOrderedAhead) {
  Cluster cluster(SmallPod("profiles: {long: [{pattern: per_rail, duration: 2s}]}"));
  std::set<uint32_t> ordered;
  cluster.on_order = [&](HostId host, const v1::ControllerMessage& order) {
    if (host != 2) return;
    if (order.has_timetable()) ordered.insert(order.timetable().round());
    for (const uint32_t round : order.release()) ordered.erase(round);
  };
  ASSERT_TRUE(cluster.manager->Submit(RequestFor("long")).ok());
  cluster.Until([&] { return ordered.size() == 8; }, absl::Minutes(1));
  ASSERT_EQ(ordered.size(), 8);
  const std::set<uint32_t> before = ordered;
  cluster.SetFaults(JobOn("gpu002"));
  cluster.Pass(absl::Seconds(3));
  for (const uint32_t round : before) EXPECT_FALSE(ordered.contains(round)) << round;
  const v1::Report report = cluster.NextReport();
  EXPECT_THAT(Skipped(report), ElementsAre(HasSubstr("gpu002: left during the run")));
  EXPECT_THAT(Findings(report), IsEmpty());
  // Those of the other two leaves of each rail were made up.
  EXPECT_GE(report.coverage().pairs().measured(), 2 * 8 * 7);
}

TEST(BusyHosts, IncludeBusyLoadsThemAndFailsNothingThatTheirTrafficMaySlow) {
  Cluster cluster(SmallPod(""));
  cluster.SetFaults(JobOn("gpu002") + SlowAt("port:gpu002/0") + SlowAt("port:gpu009/0"));
  v1::RunRequest request = RequestFor("quick");
  request.set_include_busy(true);
  const v1::Report report = cluster.Run(request);
  EXPECT_THAT(Skipped(report), IsEmpty());
  EXPECT_EQ(report.coverage().ports().measured(), 24);
  EXPECT_THAT(Findings(report), ElementsAre("low_bandwidth port:gpu009/0"));
  EXPECT_THAT(Findings(report, "warn"), Contains("disturbed port:gpu002/0"));
}

TEST(BusyHosts, ARetestKeepsTheFaultsOfWhatItSkips) {
  Cluster cluster(SmallPod(""));
  cluster.SetFaults(SlowAt("port:gpu002/0") + SlowAt("uplink:leaf004/swp5") +
                    SlowAt("port:gpu009/1"));
  v1::Report report = cluster.Run(RequestFor("acceptance"));
  cluster.SetFaults(JobOn("gpu002"));
  ExpectOnlyLooksAt(cluster, 1);
  for (int retests = 0; retests < 2; ++retests) {
    report = cluster.Run(RetestAfter(report));
    EXPECT_THAT(Findings(report), UnorderedElementsAre("low_bandwidth port:gpu002/0",
                                                       "low_bandwidth uplink:leaf004/swp5"));
    EXPECT_THAT(cluster.Open(), Contains("fail low_bandwidth port:gpu002/0"));
  }
  cluster.on_order = nullptr;
  cluster.SetFaults("");
  report = cluster.Run(RetestAfter(report));
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
}

TEST(BusyHosts, AWorkloadsFaultThatARetestSkippedEndsOnlyByThatWorkload) {
  Cluster cluster(SmallPod("watch: false\n"));
  const std::string fault = FaultOn("switch:leaf001", "no_ecn");
  cluster.SetFaults(fault);
  v1::Report report = cluster.Run(RequestFor("acceptance"));
  for (const std::string& jobs :
       {JobOn("gpu001") + JobOn("gpu002") + JobOn("gpu003") + JobOn("gpu004"), std::string()}) {
    cluster.SetFaults(fault + jobs);
    report = cluster.Run(RetestAfter(report));
    EXPECT_THAT(Findings(report), ElementsAre("pfc_without_ecn switch:leaf001"))
        << SummaryText(report);
    EXPECT_THAT(cluster.Open(), Contains("fail pfc_without_ecn switch:leaf001"));
  }
  cluster.SetFaults("");
  EXPECT_EQ(cluster.Run(RetestAfter(report)).verdict(), "pass");
}

TEST(BusyHosts, ARetestThatSkipsItsOnlyHostKeepsItsFault) {
  Cluster cluster(SmallPod(""));
  cluster.SetFaults(SlowAt("port:gpu002/0"));
  const v1::Report first = cluster.Run(RequestFor("quick", "gpu002"));
  cluster.SetFaults(JobOn("gpu002"));
  const v1::Report second = cluster.Run(RetestAfter(first));
  EXPECT_THAT(Findings(second), ElementsAre("low_bandwidth port:gpu002/0"));
  cluster.SetFaults("");
  EXPECT_EQ(cluster.Run(RetestAfter(second)).verdict(), "pass");
}

TEST(BusyHosts, AProbeSparesThemAndTheirUplinks) {
  Cluster cluster(SmallPod(""));
  cluster.SetFaults(JobOn("gpu002"));
  EXPECT_EQ(cluster.Run(ProbeBetween("gpu001/0", "gpu003/0")).verdict(), "pass");
  EXPECT_EQ(cluster.Run(ProbeBetween("gpu005/0", "gpu009/0")).verdict(), "pass");
  cluster.on_order = [](HostId, const v1::ControllerMessage& order) {
    EXPECT_FALSE(StartsProbes(order));
  };
  for (const char* target : {"gpu002/0", "gpu009/0"}) {
    const v1::Report report = cluster.Run(ProbeBetween("gpu001/0", target));
    EXPECT_EQ(report.verdict(), "incomplete");
    EXPECT_THAT(report.gaps(), Contains(HasSubstr("--include-busy")));
  }
}

TEST(BusyHosts, NeitherAnAbsentAgentNorTrafficThatHasJustEndedIsAJob) {
  Cluster cluster(SmallPod(""));
  cluster.SetFaults(FaultOn("host:gpu012", "down"));
  int looks = 0;
  cluster.on_answer = [&](HostId host, v1::AgentMessage& answer) {
    if (host == 1 && answer.has_activity() && ++looks == 1)
      answer.mutable_activity()->mutable_rails(0)->set_bps(1e9);
  };
  const v1::Report report = cluster.Run(RequestFor("quick"));
  EXPECT_THAT(Skipped(report), IsEmpty());
  EXPECT_THAT(Findings(report, "warn"), Contains("agent_absent host:gpu012"));

  cluster.on_answer = [](HostId host, v1::AgentMessage& answer) {
    if (host == 1 && answer.has_activity())
      answer.mutable_activity()->mutable_rails(0)->set_bps(1e9);
  };
  EXPECT_THAT(Skipped(cluster.Run(RequestFor("quick"))),
              ElementsAre("gpu002: busy, there is RDMA traffic"));
}

TEST(BusyHosts, TheCallersOwnJobCountsOnlyIfItUsesTheFabric) {
  Cluster cluster(SmallPod("busy_command: [jobs]"));
  cluster.on_command = [](const std::string&) { return "gpu[001-008]"; };
  v1::RunRequest request = RequestFor("quick", "gpu[001-008]");
  request.set_own_hosts("gpu[001-008]");
  EXPECT_EQ(cluster.Run(request).verdict(), "pass");
  request.set_own_hosts("gpu[001-007]");
  cluster.SetFaults(JobOn("gpu002"));
  EXPECT_THAT(Skipped(cluster.Run(request)),
              UnorderedElementsAre("gpu002: busy, train holds queue pairs",
                                   "gpu008: busy, by busy_command"));
}

TEST(BusyHosts, AfterALongAbsenceTheCallersNodesMayBeSomebodyElses) {
  for (const int minutes : {0, 10}) {
    Cluster cluster(SmallPod("busy_command: [jobs]"));
    cluster.on_command = [](const std::string&) { return "gpu001"; };
    v1::RunRequest request = RequestFor("acceptance");
    request.set_own_hosts("gpu001");
    ASSERT_TRUE(cluster.manager->Submit(request).ok());
    cluster.Pass(absl::Seconds(8));
    cluster.Restart(absl::Minutes(minutes));
    EXPECT_EQ(Skipped(cluster.NextReport()).size(), minutes == 0 ? 0 : 1);
  }
}

TEST(BusyHosts, WithoutAListingARunTestsTheHostsWhoseAgentsSeeNoJob) {
  Cluster cluster(SmallPod("busy_command: [jobs]"));
  cluster.on_command = [](const std::string&) { return "gpu005"; };
  ASSERT_THAT(Skipped(cluster.Run(RequestFor("quick"))), ElementsAre(HasSubstr("gpu005")));
  cluster.Pass(absl::Hours(1));
  cluster.on_command = [](const std::string&) { return absl::UnknownError("no slurmctld"); };
  cluster.on_answer = [](HostId host, v1::AgentMessage& answer) {
    if (host != 0 || !answer.has_activity()) return;
    answer.mutable_activity()->mutable_rails(0)->clear_bps();
    answer.mutable_activity()->mutable_rails(0)->set_processes_unknown("no netlink");
  };
  const v1::Report report = cluster.Run(RequestFor("quick"));
  EXPECT_EQ(report.state(), "finished");
  EXPECT_THAT(Skipped(report), ElementsAre("gpu001: busy_command failed: no slurmctld"));
  EXPECT_THAT(report.notes(), Contains(HasSubstr("no slurmctld")));
}

TEST(BusyHosts, TheSqueueLineThatMissesHiddenJobsGivesWayToNodeStates) {
  Cluster cluster(
      SmallPod("busy_command: [/opt/slurm/squeue, --noheader, "
               "'--states=running,configuring,suspended', '--format=%N']"));
  cluster.Run(RequestFor("quick"));
  ASSERT_THAT(cluster.commands, Not(IsEmpty()));
  EXPECT_THAT(cluster.commands,
              Each("/opt/slurm/sinfo|--all|--noheader|--states=allocated,mixed|--format=%N"));
}

TEST(HeldParts, ALeafsPortsAreLeftOutAndTheirHostsOtherPortsAreNot) {
  Cluster cluster(SmallPod(kNightly));
  cluster.SetFaults(FaultOn("port:gpu002/0", "down") + SlowAt("uplink:leaf001/swp5"));
  cluster.Hold("switch:leaf001", true);
  const v1::Report sweep = cluster.NextReport();
  ASSERT_TRUE(cluster.manager->Submit(RequestFor("acceptance")).ok());
  cluster.Pass(absl::Seconds(8));
  cluster.Restart();
  for (const v1::Report& report : {sweep, cluster.NextReport()}) {
    EXPECT_EQ(report.verdict(), "incomplete") << SummaryText(report);
    EXPECT_THAT(report.gaps(), Contains(HasSubstr("skipped switch:leaf001: held")));
    EXPECT_EQ(report.coverage().ports().measured(), 20);
    EXPECT_EQ(report.coverage().uplinks().measured(), 20);
  }
}

TEST(HeldParts, ARunThatLeavesOutWholeHostsForThemIsStillTheLatest) {
  Cluster cluster(MadeFabric({.hosts = 12, .rails = 1, .hosts_per_leaf = 4, .spines = 4}));
  cluster.Run(RequestFor("quick"));
  cluster.Hold("switch:leaf001", true);
  const v1::Report report = cluster.Run(RequestFor("quick"));
  EXPECT_THAT(Skipped(report), Contains("gpu[001-004]: switch:leaf001 is held"));
  EXPECT_EQ(cluster.store->FindRun("latest").value(), cluster.store->FindRun(report.run()).value());
}

TEST(HeldParts, NoFlowCanBeHashedOntoAHeldUplink) {
  Cluster cluster(SmallPod(""));
  cluster.SetFaults(FaultOn("uplink:leaf001/swp5", "blackhole"));
  cluster.Hold("uplink:leaf001/swp5", true);
  v1::RunRequest request = RequestFor("acceptance");
  const v1::Report report = cluster.Run(request);
  EXPECT_EQ(report.verdict(), "incomplete") << SummaryText(report);
  EXPECT_THAT(report.gaps(), Contains(HasSubstr("skipped the uplinks of leaf001")));
  EXPECT_EQ(report.coverage().ports().measured(), 24);
  request.set_include_busy(true);
  EXPECT_THAT(Findings(cluster.Run(request)), ElementsAre("unreachable uplink:leaf001/swp5"));
}

TEST(HeldParts, ExpireAlsoWhileTheControllerIsAway) {
  Cluster cluster(SmallPod(""));
  ASSERT_TRUE(HoldForSeconds(cluster, "gpu001,port:GPU002/1", 3600).ok());
  ASSERT_TRUE(HoldForSeconds(cluster, "switch:leaf[002-003],rail:1", 7200).ok());
  cluster.Restart(absl::Minutes(30));
  EXPECT_EQ(cluster.status.held_size(), 1);
  ASSERT_EQ(cluster.status.held_parts_size(), 4);
  EXPECT_EQ(cluster.status.held_parts(0).part(), "port:gpu002/1");
  EXPECT_EQ(cluster.status.held_parts(0).until(), "2027-01-04T01:00:00Z");
  cluster.Restart(absl::Minutes(31));
  EXPECT_EQ(cluster.status.held_size(), 0);
  EXPECT_EQ(cluster.status.held_parts_size(), 3);
  cluster.Pass(absl::Hours(1));
  EXPECT_EQ(cluster.status.held_parts_size(), 0);
  EXPECT_EQ(cluster.Run(RequestFor("quick")).verdict(), "pass");
}

TEST(HeldParts, ABadRequestHoldsNothing) {
  Cluster cluster(SmallPod(""));
  EXPECT_THAT(HoldForSeconds(cluster, "gpu001,switch:leaf099", 60).ToString(),
              HasSubstr("no part 'switch:leaf099'"));
  EXPECT_THAT(HoldForSeconds(cluster, "gpu001", 0).ToString(), HasSubstr("--for"));
  EXPECT_EQ(cluster.Run(RequestFor("quick")).verdict(), "pass");
}

}  // namespace

}  // namespace railcheck
