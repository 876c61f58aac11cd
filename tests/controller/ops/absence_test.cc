// Runs whose agents go away.

#include <map>
#include <tuple>

#include "controller/results/stored_run.h"
#include "controller/stages/patterns.h"
#include "controller/store/run_chain.h"
#include "tests/controller/ops/pods.h"

namespace railcheck {

namespace {

// The most results that any probe of any pair has, in the stages that have fixed pairs.
int MostPassesOfAProbe(Cluster& cluster) {
  const StoredRun run = LoadRun(*cluster.store, "latest").value();
  std::map<std::tuple<int, PortId, PortId, v1::Probe>, int> counts;
  int most = 0;
  const absl::Status read =
      cluster.store->ForEachRound(run.number, run.record, [&](const RoundResult& result) {
        const Round& round = result.round;
        if (round.retest || PatternOf(run.record.profile().stages(round.stage)).schedule == nullptr)
          return absl::OkStatus();
        for (size_t i = 0; i < round.flows.size(); ++i) {
          const Connection& pair = round.ConnectionOf(round.flows[i]);
          if (result.measurements[i].outcome == v1::OUTCOME_OK &&
              result.grades[i].symptom == Symptom::kNone)
            most =
                std::max(most, ++counts[{round.stage, pair.src, pair.dst, round.flows[i].probe}]);
        }
        return absl::OkStatus();
      });
  EXPECT_TRUE(read.ok());
  return most;
}

void AwaitActivity(Cluster& cluster, const std::string& activity) {
  ASSERT_LT(cluster.Until([&] { return cluster.manager->Progress().at(0).activity() == activity; },
                          absl::Minutes(5)),
            absl::InfiniteDuration());
}

const char kAway[] = "{part: 'host:gpu003', fault: down},";

// The host's agent is away for a time, and `faults` hold throughout.
void TakeAway(Cluster& cluster, absl::Duration time, const std::string& faults = "") {
  cluster.SetFaults(faults + kAway);
  cluster.Pass(time);
  cluster.SetFaults(faults);
}

TEST(Absence, ABriefOneAtAnyMomentCostsNoResult) {
  Cluster calm(SmallPod(""));
  const v1::Report wanted = calm.Run(RequestFor("acceptance"));
  constexpr int kMoments = 24;
  constexpr double kLookSeconds = 0.3;  // For jobs, at each end of the run.
  const double seconds = wanted.duration_seconds() - 2 * kLookSeconds;
  for (int moment = 1; moment < kMoments; ++moment) {
    Cluster cluster(SmallPod(""));
    ASSERT_TRUE(cluster.manager->Submit(RequestFor("acceptance")).ok());
    cluster.Pass(absl::Seconds(kLookSeconds + seconds * moment / kMoments));
    TakeAway(cluster, absl::Seconds(3));
    const v1::Report report = cluster.NextReport();
    EXPECT_EQ(report.verdict(), "pass") << moment << SummaryText(report);
    EXPECT_THAT(Findings(report, "warn"), Contains("agent_lost host:gpu003"));
    EXPECT_EQ(report.coverage().uplinks().measured(), wanted.coverage().uplinks().measured());
    EXPECT_EQ(MostPassesOfAProbe(cluster), 1);
  }
}

constexpr char kTwoMatrices[] =
    "profiles: {two: [{pattern: per_rail}, {pattern: cross_rail, duration: 2s}]}";

TEST(Absence, AnEarlierStageIsMadeUpAndItsFaultsAreFound) {
  for (const std::string& faults : {std::string(), FaultOn("port:gpu003/1", "delay, time: 40us")}) {
    Cluster cluster(SmallPod(kTwoMatrices));
    ASSERT_TRUE(cluster.manager->Submit(RequestFor("two")).ok());
    AwaitActivity(cluster, "per_rail");
    cluster.SetFaults(kAway);
    AwaitActivity(cluster, "cross_rail");
    cluster.SetFaults(faults);
    AwaitActivity(cluster, "per_rail, repeating pairs");
    cluster.Restart();
    const v1::Report report = cluster.NextReport();
    EXPECT_EQ(report.verdict(), faults.empty() ? "pass" : "fail") << SummaryText(report);
    EXPECT_EQ(report.coverage().pairs().measured(), 2 * 12 * 11 + 24);
    EXPECT_EQ(MostPassesOfAProbe(cluster), 1);
    if (faults.empty()) continue;
    EXPECT_THAT(Findings(report, "fail"), ElementsAre(HasSubstr("port:gpu003/1")));
  }
}

TEST(Absence, WhatIsNotMadeUpIsNotPassed) {
  const char* const keys =
      "profiles: {matrix: [{pattern: per_rail}], later: [{pattern: cross_rail}, {pattern: "
      "line_rate, duration: 5s}]}";
  Cluster cluster(SmallPod(keys));
  ASSERT_TRUE(cluster.manager->Submit(RequestFor("matrix")).ok());
  AwaitActivity(cluster, "per_rail");
  cluster.SetFaults(kAway);
  v1::Report report = cluster.NextReport();
  EXPECT_EQ(report.verdict(), "incomplete");
  EXPECT_EQ(report.coverage().pairs().measured(), 2 * 11 * 10);
  EXPECT_THAT(report.gaps(), Contains(HasSubstr("an agent went away")));

  // line_rate plans around a host that is away when it begins.
  cluster.SetFaults("");
  ASSERT_TRUE(cluster.manager->Submit(RequestFor("later")).ok());
  AwaitActivity(cluster, "cross_rail");
  cluster.SetFaults(kAway);
  AwaitActivity(cluster, "line_rate");
  cluster.SetFaults("");
  report = cluster.NextReport();
  EXPECT_EQ(report.coverage().pairs().measured(), report.coverage().pairs().planned());
  EXPECT_EQ(report.verdict(), "incomplete") << SummaryText(report);
}

TEST(Absence, AnAgentThatFailsInEveryRoundDoesNotHoldTheRun) {
  Cluster cluster(SmallPod(""));
  bool started = false;
  cluster.on_order = [&](HostId host, const v1::ControllerMessage& order) {
    started |= host == 2 && StartsProbes(order);
  };
  ASSERT_TRUE(cluster.manager->Submit(RequestFor("acceptance")).ok());
  for (int crashes = 0; crashes < 1000 && cluster.reports.empty(); ++crashes) {
    cluster.Until([&] { return std::exchange(started, false) || !cluster.reports.empty(); },
                  absl::Minutes(5));
    TakeAway(cluster, absl::Milliseconds(100));
  }
  ASSERT_EQ(cluster.reports.size(), 1);
  EXPECT_EQ(cluster.reports[0].verdict(), "incomplete");
  EXPECT_THAT(Findings(cluster.reports[0], "fail"), IsEmpty());
}

}  // namespace

}  // namespace railcheck
