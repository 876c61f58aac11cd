// NICs that offer ECE, and whose congestion control takes time to settle.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>
#include <tuple>

#include "tests/controller/workload_runs.h"

namespace railcheck {
namespace {

sim::Scenario OnEightLeaves(sim::SwitchKind::Routing routing, const std::string& faults = "") {
  const sim::Shape shape = {.hosts = 32,
                            .rails = 2,
                            .hosts_per_leaf = 8,
                            .spines = 8,
                            .more_keys = "skip_checks: [uplinks.each]"};
  sim::Scenario scenario = ScenarioOf(MadeFabric(shape), faults, "quick");
  scenario.switches.routing = routing;
  return scenario;
}

TEST(EceOfProbes, IsUsedWhereItLeavesPathsAlone) {
  sim::Scenario scenario = OnEightLeaves(sim::SwitchKind::Routing::kEcmp);
  scenario.server.nics.offers_ece = false;
  EXPECT_EQ(RunOf(scenario).ece(), "none");
  scenario.server.nics.offers_ece = true;
  const v1::Report report = RunOf(scenario);
  ExpectClean(report);
  EXPECT_EQ(report.ece(), "all");
  EXPECT_THAT(report.notes(), testing::Contains(testing::HasSubstr("agreed on ECE")));
  EXPECT_EQ(report.coverage().uplinks().measured(), 64);
}

TEST(EceOfProbes, StaysWithinLeavesWhereItIsSprayed) {
  const v1::Report report = RunOf(OnEightLeaves(sim::SwitchKind::Routing::kEce));
  ExpectClean(report);
  EXPECT_EQ(report.ece(), "some");
  EXPECT_EQ(report.coverage().uplinks().measured(), 64);
}

TEST(EceOfProbes, BetweenUnlikeNicsConnectsInTwoSteps) {
  sim::Scenario scenario = OnEightLeaves(sim::SwitchKind::Routing::kEcmp);
  scenario.server.nics.offers_ece = true;
  std::set<std::tuple<HostId, uint32_t>> connected;
  int second_steps = 0;
  scenario.on_answer = [&](HostId host, v1::AgentMessage& answer) {
    if (answer.has_connected() && !connected.emplace(host, answer.connected().round()).second)
      ++second_steps;
    if (!answer.has_prepared()) return;
    for (v1::Prepared::End& end : *answer.mutable_prepared()->mutable_ends())
      end.set_ece_options(1 + host);
  };
  ExpectClean(RunOf(scenario));
  EXPECT_GT(second_steps, 0);
}

TEST(SettlingGroup, PassesWhenHealthyWithoutRetests) {
  sim::Scenario scenario = OnEightLeaves(sim::SwitchKind::Routing::kFlowlet);
  scenario.server.nics.settle_seconds = 0;
  const v1::Report at_once = RunOf(scenario);
  scenario.server.nics.settle_seconds = 0.3;
  const v1::Report settling = RunOf(scenario);
  ExpectClean(settling);
  EXPECT_THAT(Findings(settling), testing::IsEmpty());
  EXPECT_LE(settling.rounds(), at_once.rounds() + 2);  // Of chance retests.
}

TEST(SettlingGroup, StillFailsWithASlowLink) {
  sim::Scenario scenario =
      OnEightLeaves(sim::SwitchKind::Routing::kFlowlet,
                    "{part: 'uplink:leaf002/swp11', fault: slow, factor: 0.25}");
  scenario.server.nics.settle_seconds = 0.3;
  const v1::Report report = RunOf(scenario);
  EXPECT_EQ(report.verdict(), "fail");
  EXPECT_THAT(Findings(report), testing::ElementsAre(testing::HasSubstr("leaf002")));
}

}  // namespace
}  // namespace railcheck
