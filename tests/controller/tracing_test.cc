#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "controller/paths/path_cache.h"
#include "controller/paths/trace_plan.h"
#include "controller/report/summary_text.h"
#include "controller/stages/estimate.h"
#include "controller/stages/patterns.h"
#include "controller/stages/profiles.h"
#include "tests/support/made_fabric.h"
#include "tests/support/reports.h"

namespace railcheck {

namespace {

// Four pods of four leaves and four spines, under sixteen cores. gpu001 is on leaf001, and gpu032
// on leaf015, in the last pod.
sim::Shape Pods() {
  return {.hosts = 32,
          .rails = 2,
          .hosts_per_leaf = 4,
          .spines = 4,
          .leaves_per_pod = 4,
          .cores_per_spine = 4};
}

FlowKey AcrossPods(const Fabric& fabric) {
  return {fabric.FindPort(0, 0), fabric.FindPort(31, 0), 1};
}

// Each of those switches answers from one of its uplinks; "" is silence.
Trace Answered(const Fabric& fabric, const std::vector<std::string>& switches) {
  Trace trace = {AcrossPods(fabric), {}};
  for (const std::string& name : switches) {
    std::string& address = trace.hops.emplace_back();
    for (const Uplink& uplink : fabric.uplinks()) {
      const v1::CableSpec& cable = fabric.spec().cables(uplink.cable);
      if (cable.a().node() == name) address = cable.a().ip();
      if (cable.z().node() == name) address = cable.z().ip();
    }
  }
  return trace;
}

TEST(ThreeTiers, ATraceIsCompleteWithItsCoreAndItsLastLeaf) {
  const Fabric fabric(MadeFabric(Pods()));
  PathCache paths(fabric, 1);
  const Trace trace = Answered(fabric, {"", "core06", "", "leaf015"});
  EXPECT_TRUE(paths.IsComplete(trace));
  paths.Learn(trace);
  std::vector<std::string> crossed;
  for (const LinkId link : paths.PathOf(trace.key)) {
    if (fabric.KindOf(link) == LinkKind::kUplink)
      crossed.push_back(fabric.node(fabric.To(link)).name);
  }
  EXPECT_THAT(crossed, testing::ElementsAre("spine02", "core06", "spine14", "leaf015"));

  EXPECT_FALSE(paths.IsComplete(Answered(fabric, {"", "core06", "", ""})));
  EXPECT_FALSE(paths.IsComplete(Answered(fabric, {"", "", "", "leaf015"})));
  EXPECT_FALSE(paths.IsComplete(Answered(fabric, {"", "spine02", "", "leaf015"})));
  EXPECT_FALSE(paths.IsComplete(Answered(fabric, {"", "core06", "", "leaf013"})));
}

TEST(ThreeTiers, ParallelLinksNeedEveryHop) {
  sim::Shape shape = Pods();
  shape.links_per_spine = 2;
  const Fabric fabric(MadeFabric(shape));
  EXPECT_FALSE(PathCache(fabric, 1).IsComplete(Answered(fabric, {"", "core06", "", "leaf015"})));
}

TEST(ThreeTiers, AnswersAreSharedAmongTheSwitchesOfAHop) {
  const Fabric fabric(MadeFabric(Pods()));
  const std::vector<FlowKey> keys(64, AcrossPods(fabric));
  int hop = 0;
  for (const double busiest : {16, 4, 16, 64})
    EXPECT_EQ(BusiestAnswers(fabric, keys, hop++), busiest);
}

TEST(ThreeTiers, EveryUplinkIsCovered) {
  const v1::Report report = sim::Simulate(ScenarioOf(MadeFabric(Pods()), ""))->report;
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  EXPECT_EQ(report.coverage().uplinks().measured(), 128);
  EXPECT_THAT(report.grouped_uplinks(), testing::IsEmpty());
}

TEST(ThreeTiers, AFaultIsNamedOnEitherTier) {
  const std::pair<std::string, std::string> kinds[] = {{"slow, factor: 0.5", "low_bandwidth"},
                                                       {"blackhole", "unreachable"},
                                                       {"down", "unreachable"}};
  for (const std::string part : {"uplink:leaf006/swp7", "uplink:spine10/swp6"}) {
    for (const auto& [fault, kind] : kinds) {
      const std::string entry = absl::StrCat("{part: \"", part, "\", fault: ", fault, "}");
      EXPECT_THAT(Findings(sim::Simulate(ScenarioOf(MadeFabric(Pods()), entry))->report),
                  testing::ElementsAre(absl::StrCat(kind, " ", part)))
          << entry;
    }
  }
}

// In virtual time, and as a difference, which leaves the control overhead out.
TEST(Plan, PredictsWhatSlowSwitchesAdd) {
  const auto seconds = [](int replies) {
    const v1::FabricSpec spec =
        MadeFabric({.hosts = 128,
                    .rails = 4,
                    .hosts_per_leaf = 16,
                    .spines = 16,
                    .more_keys = "icmp_replies_per_second: " + std::to_string(replies)});
    const Fabric fabric(spec);
    double planned = 0;
    for (const StageEstimate& stage :
         EstimateStages(fabric, *Scope::Select(fabric, "", ""), *FindProfile(spec, "quick")))
      planned += stage.seconds;
    return std::pair(planned, sim::Simulate(ScenarioOf(spec, ""))->report.duration_seconds());
  };
  const auto [planned_slow, slow] = seconds(10);
  const auto [planned_fast, fast] = seconds(1000);
  EXPECT_NEAR((planned_slow - planned_fast) / (slow - fast), 1, 0.2);
}

}  // namespace

}  // namespace railcheck
