// Jobs that begin, and signs of them that fail, while a sweep is loading the fabric.

#include "controller/results/stored_run.h"
#include "controller/store/run_chain.h"
#include "tests/controller/ops/pods.h"

namespace railcheck {

namespace {

constexpr char kLongTurns[] =
    "profiles: {long: [{pattern: per_rail, probes: [write_bw], duration: 60s}]}\n";
constexpr char kListing[] = "busy_command: [squeue]\n";

// Returns five seconds into the first turn.
void BeginLongTurns(Cluster& cluster, const std::string& hosts = "") {
  v1::RunRequest request = RequestFor("long", hosts);
  request.set_idle_only(true);
  ASSERT_TRUE(cluster.manager->Submit(request).ok());
  cluster.Pass(absl::Seconds(5));
}

// Until gpu004 is told to stop. Its first flow goes to another leaf.
absl::Duration TimeToYield(Cluster& cluster) {
  bool stopped = false;
  cluster.on_order = [&](HostId host, const v1::ControllerMessage& order) {
    stopped |= host == 3 && order.has_stop();
  };
  const absl::Duration time = cluster.Until([&] { return stopped; }, absl::Minutes(2));
  cluster.on_order = nullptr;
  return time;
}

// Of the last run's measured flows, those that crossed the uplinks of gpu001 to gpu004.
int CountedCrossings(Cluster& cluster) {
  const StoredRun run = LoadRun(*cluster.store, "latest").value();
  const auto is_near = [&](PortId port) { return cluster.fabric.port(port).host < 4; };
  int count = 0;
  const absl::Status read =
      cluster.store->ForEachRound(run.number, run.record, [&](const RoundResult& result) {
        for (size_t i = 0; i < result.measurements.size(); ++i) {
          const Connection& pair = result.round.ConnectionOf(result.round.flows[i]);
          if (WasMeasured(result.measurements[i].outcome) && is_near(pair.src) != is_near(pair.dst))
            ++count;
        }
        return absl::OkStatus();
      });
  EXPECT_TRUE(read.ok());
  return count;
}

void ExpectToYield(Cluster& cluster) {
  EXPECT_LT(TimeToYield(cluster), absl::Seconds(3));
  const v1::Report report = cluster.NextReport();
  EXPECT_EQ(CountedCrossings(cluster), 0);
  EXPECT_EQ(report.verdict(), "incomplete") << SummaryText(report);
  EXPECT_THAT(Findings(report, "warn"), Each(testing::StartsWith("agent_lost")));
  EXPECT_EQ(cluster.Health("gpu009").status(), "ok");
}

TEST(JobDetector, StopsALongTurnThatCrossesTheUplinksOfANewJob) {
  Cluster cluster(SmallPod(absl::StrCat(kLongTurns, kListing)));
  BeginLongTurns(cluster);
  cluster.on_command = [](const std::string&) { return "gpu002"; };
  ExpectToYield(cluster);
}

TEST(JobDetector, StopsASoakForANewJobAndGoesOnBesideIt) {
  Cluster cluster(SmallPod(kListing));
  v1::RunRequest request = RequestFor("soak");
  request.set_idle_only(true);
  request.set_duration_seconds(600);
  ASSERT_TRUE(cluster.manager->Submit(request).ok());
  cluster.Pass(absl::Seconds(20));
  cluster.on_command = [](const std::string&) { return "gpu002"; };
  EXPECT_LT(TimeToYield(cluster), absl::Seconds(3));
  const v1::Report report = cluster.NextReport();
  EXPECT_THAT(report.findings(), IsEmpty()) << SummaryText(report);
  EXPECT_GT(report.duration_seconds(), 600);
}

TEST(JobDetector, SeesAJobBeginOnAHostOutsideTheRun) {
  Cluster cluster(SmallPod(kLongTurns));
  BeginLongTurns(cluster, "gpu[002-012]");
  cluster.SetFaults(JobOn("gpu001"));
  ExpectToYield(cluster);
}

TEST(JobDetector, TakesAnAgentThatGoesAwayForAPossibleJob) {
  for (const char* hosts : {"", "gpu[002-012]"}) {
    Cluster cluster(SmallPod(kLongTurns));
    BeginLongTurns(cluster, hosts);
    cluster.SetFaults(FaultOn("host:gpu001", "down"));
    ExpectToYield(cluster);
  }
}

TEST(JobDetector, TakesAnAgentThatFallsSilentForAPossibleJob) {
  Cluster cluster(SmallPod(kLongTurns));
  BeginLongTurns(cluster, "gpu[002-012]");
  cluster.on_answer = [](HostId host, v1::AgentMessage& answer) {
    if (host == 0) answer.clear_activity();
  };
  cluster.NextReport();
  EXPECT_EQ(CountedCrossings(cluster), 0);
}

TEST(JobDetector, GoesOnWithoutAnAgentIfTheBusyCommandVouchesForItsHost) {
  Cluster cluster(SmallPod(absl::StrCat(kLongTurns, kListing)));
  BeginLongTurns(cluster, "gpu[002-012]");
  cluster.SetFaults(FaultOn("host:gpu001", "down"));
  EXPECT_EQ(cluster.NextReport().verdict(), "pass");
}

TEST(JobDetector, EndsTheRunWhenTheBusyCommandHasFailedOrHungFor15Seconds) {
  for (const bool hangs : {false, true}) {
    Cluster cluster(SmallPod(absl::StrCat(kLongTurns, kListing)));
    BeginLongTurns(cluster);
    const auto fail = [](const std::string&) { return absl::UnknownError("no slurmctld"); };
    cluster.on_command = fail;
    cluster.Pass(absl::Seconds(10));
    cluster.on_command = [](const std::string&) { return ""; };
    cluster.Pass(absl::Seconds(20));
    ASSERT_THAT(cluster.reports, IsEmpty());

    cluster.on_command = fail;
    cluster.commands_hang = hangs;
    ASSERT_LT(cluster.Until([&] { return !cluster.reports.empty(); }, absl::Minutes(1)),
              absl::Seconds(16));
    EXPECT_EQ(cluster.reports[0].state(), "cancelled");
    EXPECT_THAT(cluster.reports[0].gaps(), Contains(hangs ? "busy_command did not end in time"
                                                          : "busy_command failed: no slurmctld"));
  }
}

TEST(JobDetector, KeepsItsListingFreshWhileItWaitsForASurvey) {
  Cluster cluster(SmallPod(absl::StrCat(kNightly, kListing)));
  cluster.on_answer = [](HostId host, v1::AgentMessage& answer) {
    if (host == 11) answer.clear_surveyed();
  };
  EXPECT_EQ(cluster.NextReport().state(), "finished");
}

TEST(JobDetector, LooksForTrafficAgainWhenTheBudgetEnds) {
  Cluster cluster(
      SmallPod("profiles: {slow: [{pattern: line_rate}, {pattern: soak, duration: 1h}]}\nsweeps: "
               "[{at: '02:30', profile: slow, budget: 60s}]\nwatch: false"));
  cluster.SetFaults(SlowAt("port:gpu002/0"));
  int looks = 0;
  cluster.on_answer = [&](HostId host, v1::AgentMessage& answer) {
    if (host == 1 && answer.has_activity() && ++looks > 1)
      answer.mutable_activity()->mutable_rails(0)->set_bps(1e9);
  };
  const v1::Report report = cluster.NextReport();
  EXPECT_THAT(report.gaps(), Contains("the sweep's time budget ran out"));
  EXPECT_THAT(cluster.Open(), ElementsAre("warn disturbed port:gpu002/0"));
}

}  // namespace

}  // namespace railcheck
