// Whole runs on NICs that count no loss and have no UC queue pairs, as an E810.

#include <gmock/gmock.h>

#include <string>

#include "tests/controller/workload_runs.h"

namespace railcheck {
namespace {

using testing::Contains;
using testing::HasSubstr;

constexpr char kCountAtSwitches[] = "switch_access: [{protocol: gnmi, platform: cumulus}]";

// gpu001 to gpu008 are on leaf001, whose swp9 to swp16 lead to the spines.
sim::Scenario WithoutLossCounters(const std::string& keys, const std::string& faults = "",
                                  const std::string& profile = "quick", int spines = 8) {
  sim::Scenario scenario = ScenarioOf(MadeFabric({.hosts = spines > 0 ? 32 : 8,
                                                  .rails = 1,
                                                  .hosts_per_leaf = 8,
                                                  .spines = spines,
                                                  .more_keys = "expect: {firmware: '*'}\n" + keys}),
                                      faults, profile);
  scenario.server = ServerNamed("e810");
  if (profile == "handover") scenario.request.set_duration_seconds(60);
  return scenario;
}

TEST(UncountedLoss, AHealthyHandoverPassesAndSaysHowRareALossWouldShow) {
  const v1::Report report = RunOf(WithoutLossCounters(kCountAtSwitches, "", "handover"));
  ExpectClean(report);
  EXPECT_THAT(report.notes(), Contains(testing::AllOf(HasSubstr("Numbered packets tested 32 ports"),
                                                      HasSubstr("1 in 100,000"))));
  const auto& figures = WorkloadOf(report, "incast").figures();
  EXPECT_FALSE(figures.contains("retransmits"));
  EXPECT_EQ(figures.at("numbered_lost"), 0);
  EXPECT_GE(figures.at("numbered_packets"), 80'000);
}

TEST(UncountedLoss, OneSwitchNeedsNoSwitchAccess) {
  const v1::Report report = RunOf(WithoutLossCounters("", "", "handover", /*spines=*/0));
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  EXPECT_THAT(Findings(report), testing::IsEmpty());
}

TEST(UncountedLoss, UplinksThatNoCounterTestedAreAGapUnlessAcceptedAsGroups) {
  const v1::Report report = RunOf(WithoutLossCounters(""));
  EXPECT_EQ(report.verdict(), "incomplete");
  EXPECT_THAT(report.gaps(), Contains(HasSubstr("numbered packets test only its group")));
  EXPECT_EQ(report.coverage().uplinks().measured(), 0U);

  const v1::Report accepted = RunOf(WithoutLossCounters("skip_checks: [uplinks.each]"));
  ExpectClean(accepted);
  EXPECT_EQ(accepted.coverage().uplinks().group_only(), 32U);
}

TEST(UncountedLoss, ALossyCableIsNamed) {
  for (const char* keys : {kCountAtSwitches, ""}) {
    for (const char* rate : {"0.00001", "0.001", "0.1"}) {
      for (const char* direction : {"up", "down"}) {
        SCOPED_TRACE(absl::StrCat(keys, " ", rate, " ", direction));
        const std::string fault = absl::StrCat("{part: 'port:gpu011/0', fault: loss, rate: ", rate,
                                               ", direction: ", direction, "}");
        ExpectOnlyFailure(RunOf(WithoutLossCounters(keys, fault)), "packet_loss port:gpu011/0");
      }
    }
  }
}

TEST(UncountedLoss, TheSwitchesCountersNameALossyUplink) {
  for (const char* rate : {"0.00001", "0.001", "0.1"}) {
    SCOPED_TRACE(rate);
    const std::string fault =
        absl::StrCat("{part: 'uplink:leaf002/swp10', fault: loss, rate: ", rate, "}");
    ExpectOnlyFailure(RunOf(WithoutLossCounters(kCountAtSwitches, fault)),
                      "packet_loss uplink:leaf002/swp10");
  }
}

TEST(UncountedLoss, ASlowPartThatLosesNothingStaysSlow) {
  for (const char* part : {"port:gpu011/0", "uplink:leaf002/swp10"}) {
    const std::string fault = absl::StrCat("{part: '", part, "', fault: slow, factor: 0.5}");
    ExpectOnlyFailure(RunOf(WithoutLossCounters(kCountAtSwitches, fault)),
                      absl::StrCat("low_bandwidth ", part));
  }
}

TEST(UncountedLoss, AnIncastFindsASwitchWithoutPfc) {
  const std::string keys =
      absl::StrCat(kCountAtSwitches, "\nprofiles: {mine: [{pattern: incast}]}");
  ExpectOnlyFailure(
      RunOf(WithoutLossCounters(keys, "{part: 'switch:leaf002', fault: no_pfc}", "mine")),
      "incast_lossy switch:leaf002");
}

TEST(UncountedLoss, PortsWhoseNumberedPacketsNeverArriveDoNotPass) {
  sim::Scenario scenario = WithoutLossCounters("", "", "quick", /*spines=*/0);
  scenario.on_answer = [](HostId /*host*/, v1::AgentMessage& message) {
    if (!message.has_report()) return;
    for (v1::FlowResult& flow : *message.mutable_report()->mutable_flows()) {
      if (flow.has_heartbeats()) flow.mutable_heartbeats()->set_count(0);
    }
  };
  const v1::Report report = RunOf(scenario);
  EXPECT_EQ(report.verdict(), "incomplete");
  EXPECT_THAT(report.gaps(), Contains(HasSubstr("too few numbered packets")));
}

TEST(UncountedLoss, NumbersThatASenderSkippedAreNoLoss) {
  sim::Scenario scenario = WithoutLossCounters("", "", "quick", /*spines=*/0);
  scenario.on_answer = [](HostId /*host*/, v1::AgentMessage& message) {
    if (!message.has_report()) return;
    for (v1::FlowResult& flow : *message.mutable_report()->mutable_flows()) {
      if (!flow.has_heartbeats()) continue;
      flow.mutable_heartbeats()->set_unsent(20);
      flow.mutable_heartbeats()->set_lost(20);
    }
  };
  ExpectClean(RunOf(scenario));
}

}  // namespace
}  // namespace railcheck
