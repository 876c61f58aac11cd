// The all-reduce, all-to-all, bisection and incast, on simulated fabrics.

#include <gmock/gmock.h>

#include "tests/controller/workload_runs.h"

namespace railcheck {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr char kAllReduce[] = "{pattern: allreduce}";
constexpr char kAllToAll[] = "{pattern: all_to_all}";
constexpr char kBisection[] = "{pattern: bisection}";
constexpr char kIncast[] = "{pattern: incast}";

TEST(AllReduce, GivesTheFiguresOfNcclTestsForEachRail) {
  const v1::Report report = RunOf(kAllReduce);
  ExpectClean(report);
  ASSERT_EQ(report.workloads(0).rows_size(), 2);
  const auto& ring = report.workloads(0).rows(1).figures();
  EXPECT_EQ(ring.at("ranks"), 64);
  EXPECT_NEAR(ring.at("bus_gbps") / ring.at("algorithm_gbps"), 2.0 * 63 / 64, 0.002);
  EXPECT_NEAR(ring.at("share"), ring.at("bus_gbps") / 392.1, 0.002);
  EXPECT_GT(ring.at("checked"), 0);
  // The model's hop takes 1 us and 0.6 us for each of four links, at 92% of the ceiling.
  EXPECT_NEAR(ring.at("alpha_us"), 3.4, 0.3);
  EXPECT_NEAR(ring.at("beta_gbps"), 0.92 * 392.1, 8);
}

TEST(AllReduce, TellsASlowCableAsThatAndNamesItsHop) {
  const v1::Report report =
      RunOf(kAllReduce, R"({part: "port:gpu020/1", fault: slow, factor: 0.5, direction: up})");
  ExpectOnlyFailure(report, "low_bandwidth port:gpu020/1");
  EXPECT_EQ(report.workloads(0).status(), "fail");
  EXPECT_EQ(report.workloads(0).rows(1).remark(), "slowest hop gpu020/1 -> gpu021/1");
  EXPECT_LT(FigureOf(report, "share"), 0.5);
}

TEST(AllReduce, ADeadHopIsOneFinding) {
  ExpectOnlyFailure(RunOf(kAllReduce, R"({part: "port:gpu020/1", fault: blackhole})"),
                    "unreachable port:gpu020/1");
}

TEST(AllReduce, FailsByItselfWhenEveryHopHasItsBandwidth) {
  const v1::Report report =
      RunOf(kAllReduce, R"({part: "port:gpu020/1", fault: delay, time: 100us})");
  EXPECT_THAT(Findings(report),
              ElementsAre(AllOf(StartsWith("slow_allreduce"), HasSubstr("gpu020/1"))))
      << SummaryText(report);
}

TEST(AllReduce, BlamesNoHopForAShortfallThatAllShare) {
  const v1::Report report = RunOf(kAllReduce, R"({part: "rail:0", fault: delay, time: 6us})");
  EXPECT_THAT(Findings(report), ElementsAre("slow_allreduce rail:0")) << SummaryText(report);
}

TEST(AllReduce, AWrongSumFailsThoughTheRetestPasses) {
  sim::Scenario scenario = StagesOn(Pod(), kAllReduce, "");
  bool spoilt = false;
  scenario.on_answer = [&](HostId, v1::AgentMessage& answer) {
    for (int i = 0; i < answer.report().flows_size() && !spoilt; ++i) {
      spoilt = answer.report().flows(i).ring().checked() > 0;
      if (spoilt)
        answer.mutable_report()->mutable_flows(i)->mutable_problem()->set_outcome(
            v1::OUTCOME_CORRUPT);
    }
  };
  const v1::Report report = RunOf(scenario);
  EXPECT_EQ(report.workloads(0).status(), "fail");
  EXPECT_THAT(Findings(report), ElementsAre(StartsWith("corruption port:")));
  EXPECT_THAT(report.workloads(0).summary(), HasSubstr("1 ring passed only in a retest"));
}

TEST(AllToAll, PassesAndFindsAPortThatFallsShort) {
  const v1::Report healthy = RunOf(kAllToAll);
  ExpectClean(healthy);
  EXPECT_EQ(healthy.workloads(0).rows_size(), 4);
  EXPECT_GT(FigureOf(healthy, "fairness"), 0.99);
  EXPECT_NEAR(FigureOf(healthy, "total_gbps"), 128 * 0.9 * 392, 128 * 0.05 * 392);

  const v1::Report slow = RunOf(kAllToAll, R"({part: "port:gpu005/0", fault: slow, factor: 0.4})");
  ExpectOnlyFailure(slow, "low_bandwidth port:gpu005/0");
  EXPECT_THAT(slow.workloads(0).summary(), HasSubstr("gpu005/0"));
}

TEST(AllToAll, BlamesNoPortForAShortfallThatAllShare) {
  const double slowest = FigureOf(RunOf(kAllToAll), "share");
  // The first is among the ports' own figures, and further from the slowest than chance moves it.
  for (const double limit : {slowest + 0.02, 0.995}) {
    const v1::Report report =
        RunOf(absl::StrCat("{pattern: all_to_all, all_to_all: ", 100 * limit, "%}"));
    EXPECT_THAT(Findings(report), ElementsAre(AllOf(StartsWith("slow_all_to_all rail:"),
                                                    testing::Not(HasSubstr("gpu")))))
        << SummaryText(report);
  }
}

TEST(Bisection, IsHeldAgainstTheDesignedOversubscription) {
  for (const int spines : {16, 8}) {
    sim::Shape shape = Pod();
    shape.spines = spines;
    const v1::Report report = RunOf(kBisection, "", shape);
    ExpectClean(report);
    EXPECT_NEAR(FigureOf(report, "designed_oversubscription"), 16.0 / spines, 0.01);
    EXPECT_NEAR(FigureOf(report, "oversubscription"), 1.1 * 16 / spines, 0.12 * 16 / spines);
    EXPECT_NEAR(FigureOf(report, "ecmp_share"), FigureOf(report, "ecmp_expected_share"), 0.1);
  }
}

TEST(Bisection, NamesALeafThatUsesHalfOfItsUplinks) {
  ExpectOnlyFailure(RunOf(kBisection, R"({part: "switch:leaf003", fault: polarised})"),
                    "low_bisection switch:leaf003");
}

TEST(Bisection, CorruptionCountsInFlowsWhoseRateDoesNot) {
  // The routing survey's rounds, which have high numbers, have such flows too.
  for (const bool in_survey : {false, true}) {
    sim::Scenario scenario = StagesOn(Pod(), kBisection, "");
    bool spoilt = false;
    scenario.on_answer = [&](HostId, v1::AgentMessage& answer) {
      if (in_survey != (answer.report().round() > 1'000'000)) return;
      for (int i = 0; i < answer.report().flows_size() && !spoilt; ++i) {
        const double bps = answer.report().flows(i).payload_bps();
        spoilt = bps > 0 && bps < 150e9;  // Only flows on one path collide so.
        if (spoilt)
          answer.mutable_report()->mutable_flows(i)->mutable_problem()->set_outcome(
              v1::OUTCOME_CORRUPT);
      }
    };
    EXPECT_THAT(Findings(RunOf(scenario)), ElementsAre(StartsWith("corruption port:")))
        << in_survey;
  }
}

TEST(Bisection, DoesNotApplyToOneSwitch) {
  const v1::Report report = RunOf("{pattern: line_rate}, {pattern: bisection}", "",
                                  {.hosts = 8, .rails = 2, .spines = 0});
  EXPECT_EQ(report.verdict(), "pass");
  EXPECT_EQ(report.workloads(0).status(), "not_applicable");
}

TEST(Incast, IsLosslessAndHealthyWithMarksAndNoPauses) {
  const v1::Report report = RunOf(kIncast);
  ExpectClean(report);
  EXPECT_THAT(report.workloads(0).summary(), StartsWith("lossless and healthy in 8 of 8"));
  EXPECT_EQ(FigureOf(report, "retransmits"), 0);
  EXPECT_EQ(FigureOf(report, "pauses"), 0);
  EXPECT_GT(FigureOf(report, "cnps"), 0);
  EXPECT_GT(FigureOf(report, "latency_us"), 8);
}

TEST(Incast, TellsEachWrongSettingOfASwitchFromTheOthers) {
  for (const auto& [fault, kind] :
       {std::pair("no_pfc", "incast_lossy"), std::pair("no_ecn", "pfc_without_ecn"),
        std::pair("late_ecn", "pause_spreading")}) {
    ExpectOnlyFailure(
        RunOf(kIncast, absl::StrCat("{part: \"switch:leaf003\", fault: ", fault, "}")),
        absl::StrCat(kind, " switch:leaf003"));
  }
}

TEST(Incast, EverySendersTimeoutsCount) {
  const auto with_timeouts = [](HostId sender) {
    sim::Scenario scenario = StagesOn({.hosts = 4, .rails = 1, .spines = 0}, kIncast, "");
    scenario.on_answer = [=](HostId host, v1::AgentMessage& answer) {
      const auto& flows = answer.report().flows();
      const bool in_incast =
          std::any_of(flows.begin(), flows.end(), [](const v1::FlowResult& flow) {
            return flow.payload_bps() > 0 && flow.payload_bps() < 200e9;
          });
      for (int i = 0; i < answer.report().counters_size() && in_incast && host == sender; ++i)
        answer.mutable_report()->mutable_counters(i)->set_timeouts(1);
    };
    return RunOf(scenario);
  };
  for (const HostId sender : {0, 1, 2})
    EXPECT_THAT(Findings(with_timeouts(sender)), ElementsAre(StartsWith("incast_lossy")));
}

TEST(Incast, ANicsOwnSettingIsNotChargedToASwitch) {
  EXPECT_THAT(Findings(RunOf(kIncast, R"({part: "port:gpu016/0", fault: no_pfc})")),
              ElementsAre(testing::EndsWith(" port:gpu016/0")));
}

TEST(Incast, MayLoseOnAFabricThatIsLossyByDesign) {
  const v1::Report report = RunOf(kIncast, "", Pod("qos: {lossless: false}"));
  ExpectClean(report);
  EXPECT_THAT(report.workloads(0).summary(), StartsWith("lossy, as the fabric file allows"));
}

}  // namespace
}  // namespace railcheck
