// What a NIC cannot show is no pass, and no gap where its behaviour settles the point.

#include <gmock/gmock.h>

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "controller/checks/counter_rises.h"
#include "controller/report/summary_text.h"
#include "tests/controller/bent_facts.h"
#include "tests/controller/site.h"

namespace railcheck {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

void HideEcnSetting(v1::PortFacts& port, v1::HostFacts& /*host*/, bool /*at_end*/) {
  v1::WireFacts& wire = *port.mutable_wires(0);
  wire.mutable_qos()->clear_ecn_priorities();
  wire.mutable_qos()->clear_dcqcn_priorities();
  for (const char* fact : {"ecn_priorities", "dcqcn_priorities"}) {
    AddUnknown(wire.mutable_unknowns(), fact);
    wire.mutable_unknowns()->rbegin()->set_by_design(true);
  }
}

sim::Scenario AcceptanceWithHiddenEcn() {
  sim::Scenario scenario = Bent(HideEcnSetting, "", /*everywhere=*/true);
  scenario.request.set_profile("acceptance");
  return scenario;
}

TEST(HiddenEcn, IsSettledByIncastsAndNeverPassed) {
  const v1::Report report = ReportOf(AcceptanceWithHiddenEcn());
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  EXPECT_EQ(StatusOf(report, "qos.ecn"), "beyond_hardware");
  EXPECT_THAT(report.notes(), Contains(HasSubstr("sent CNPs and handled them")));
  EXPECT_EQ(StatusOf(ReportOf(Bent(HideEcnSetting)), "qos.ecn"), "unknown");
}

TEST(HiddenEcn, LeavesNoGapOnTheSmallestFabrics) {
  for (const int hosts : {2, 3, 4, 5}) {
    sim::Scenario scenario = AcceptanceWithHiddenEcn();
    scenario.built = MadeFabric({.hosts = hosts, .rails = 1, .spines = 0});
    EXPECT_EQ(StatusOf(ReportOf(scenario), "qos.ecn"), "beyond_hardware") << hosts;
  }
}

TEST(HiddenEcn, IsSettledWherePortsShareAPcieLink) {
  sim::Scenario scenario = AcceptanceWithHiddenEcn();
  scenario.server.pcie = {.rails_per_link = 2};
  const v1::Report report = ReportOf(scenario);
  EXPECT_EQ(StatusOf(report, "qos.ecn"), "beyond_hardware") << SummaryText(report);
}

TEST(HiddenEcn, ThatIsOffIsChargedToItsNicAlone) {
  sim::Scenario scenario = AcceptanceWithHiddenEcn();
  scenario.faults = {{.part = Part::Port(0), .kind = sim::Fault::Kind::kNoEcn}};
  const v1::Report report = ReportOf(scenario);
  EXPECT_THAT(Findings(report), ElementsAre("ecn_off port:gpu001/0")) << SummaryText(report);
}

TEST(HiddenEcn, ThatIsOffOnEveryNicIsOneFinding) {
  sim::Scenario scenario = ScenarioOf(
      AuditedPod(), R"({part: "rail:0", fault: no_ecn}, {part: "rail:1", fault: no_ecn})",
      "acceptance");
  scenario.server = ServerNamed("e810");
  const v1::Report report = ReportOf(scenario);
  ASSERT_THAT(Findings(report), ElementsAre(testing::StartsWith("ecn_off ")))
      << SummaryText(report);
  EXPECT_THAT(report.findings(0).action(), HasSubstr("dcqcn_enable=1"));
  for (const v1::PortSummary& port : report.ports()) EXPECT_EQ(port.verdict(), "fail");
}

TEST(HiddenEcn, LeavesNoGapAtAPortWhoseFaultIsWaived) {
  for (const auto& [fault, kind] :
       {std::pair("slow, factor: 0.5", "low_bandwidth"), std::pair("no_pfc", "pfc_off")}) {
    sim::Scenario scenario =
        ScenarioOf(MadeFabric({.hosts = 8, .rails = 2, .spines = 0}),
                   absl::StrCat("{part: 'port:gpu003/1', fault: ", fault, "}"), "acceptance");
    scenario.server = ServerNamed("connectx-inbox");
    AddWaiver(scenario, "port:gpu003/1", kind);
    const v1::Report report = ReportOf(scenario);
    EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
    EXPECT_THAT(report.notes(), Contains(HasSubstr("kept the port out of the incasts")));
  }
}

TEST(HiddenEcn, IsAGapWhereNoCnpIsCounted) {
  sim::Scenario scenario = Bent([](v1::PortFacts& port, v1::HostFacts& host, bool at_end) {
    HideEcnSetting(port, host, at_end);
    for (v1::Counter& counter : *port.mutable_counters()) {
      if (counter.name().starts_with("cnp_")) counter.set_name("other");
    }
  });
  scenario.request.set_profile("acceptance");
  const v1::Report report = ReportOf(scenario);
  EXPECT_EQ(report.verdict(), "incomplete");
  EXPECT_THAT(report.gaps(), Contains(HasSubstr("counts no CNPs")));
}

TEST(BeyondHardware, EndsAFaultOnlyByBehaviour) {
  const auto on = [](const char* server, sim::Scenario scenario) {
    scenario.server = ServerNamed(server);
    return ReportOf(scenario);
  };
  const std::string swap = R"({part: "port:gpu020/1", fault: swap, with: "port:gpu021/1"})";
  Site miswired;
  ASSERT_EQ(miswired.Run("quick", swap).verdict(), "fail");
  const v1::Report silent = on("bluefield3", miswired.PlanRetest(swap));
  EXPECT_EQ(silent.earlier_runs(0).fixed_size(), 0);
  EXPECT_EQ(silent.earlier_runs(0).no_longer_checked_size(), 1);

  Site site;
  ASSERT_THAT(Findings(on("connectx-inbox",
                          site.Plan("acceptance", "{part: 'port:gpu020/1', fault: no_ecn}"))),
              ElementsAre("ecn_off port:gpu020/1"));
  EXPECT_EQ(on("connectx-inbox", site.PlanRetest()).earlier_runs(0).fixed_size(), 1);
}

// The counter rises by `step` at each of the first `rises` readings after the survey.
sim::Scenario UncorrectedBlocksPlan(int step, int rises, const std::string& keys) {
  const auto readings = std::make_shared<int>(0);
  return Bent(
      [=](v1::PortFacts& port, v1::HostFacts&, bool at_end) {
        *readings += at_end ? 1 : 0;
        AddCounter(port, "uncorrected_blocks",
                   static_cast<uint64_t>(step) * std::min(*readings, rises));
      },
      keys);
}

v1::Report WithUncorrectedBlocks(int step, int rises, const std::string& keys = "") {
  return ReportOf(UncorrectedBlocksPlan(step, rises, keys));
}

// The port also misses `packets` in the first round of the soak.
v1::Report HandoverWithBlocks(int rises, uint64_t packets) {
  sim::Scenario scenario = UncorrectedBlocksPlan(1, rises, "expect: {firmware: '*'}");
  scenario.request.set_profile("handover");
  scenario.request.set_duration_seconds(60);
  const auto bend = scenario.on_answer;
  bool soaking = false;
  scenario.on_answer = [&](HostId host, v1::AgentMessage& message) {
    bend(host, message);
    if (host != 0 || !message.has_report()) return;
    soaking |= message.report().interim();
    if (!soaking || message.report().interim()) return;
    for (v1::CounterDeltas& deltas : *message.mutable_report()->mutable_counters()) {
      if (deltas.rail() == 0) deltas.set_out_of_sequence(std::exchange(packets, 0));
    }
  };
  return ReportOf(scenario);
}

TEST(UncorrectedBlocks, ThatDoNotRepeatAccountForAFewLostPackets) {
  const v1::Report once = HandoverWithBlocks(/*rises=*/1, /*packets=*/1);
  EXPECT_EQ(once.verdict(), "pass") << SummaryText(once);
  EXPECT_THAT(Warnings(once), Contains("link_errors port:gpu001/0"));
  EXPECT_EQ(HandoverWithBlocks(/*rises=*/0, /*packets=*/1).verdict(), "fail");
  EXPECT_EQ(HandoverWithBlocks(/*rises=*/1, /*packets=*/50).verdict(), "fail");
  EXPECT_EQ(HandoverWithBlocks(/*rises=*/999, /*packets=*/1).verdict(), "fail");
}

TEST(UncorrectedBlocks, AreHeldToTheFabricFilesOwnLimit) {
  EXPECT_THAT(Findings(WithUncorrectedBlocks(1, 1, "expect: {effective_ber: 0}")),
              ElementsAre("link_errors port:gpu001/0"));
}

TEST(UncorrectedBlocks, FailOnlyIfTheyRepeatOrAreMany) {
  const v1::Report once = WithUncorrectedBlocks(1, 1);
  EXPECT_EQ(once.verdict(), "pass");
  EXPECT_THAT(Warnings(once), ElementsAre("link_errors port:gpu001/0"));
  const v1::Report again = WithUncorrectedBlocks(1, 9);
  EXPECT_THAT(Findings(again), ElementsAre("link_errors port:gpu001/0"));
  EXPECT_THAT(again.findings(0).evidence(), Contains(HasSubstr("it made 1 more error")));
  const v1::Report many = WithUncorrectedBlocks(500, 1);
  EXPECT_THAT(Findings(many), ElementsAre("link_errors port:gpu001/0"));
  EXPECT_EQ(once.rounds(), many.rounds() + 1);
}

TEST(NicCounters, OfFortyEightBitsWrapOrReadZeroWithoutAReset) {
  const auto rises = [](uint64_t first, uint64_t last) {
    v1::PortFacts before;
    v1::PortFacts after;
    AddCounter(before, "sent_bytes", first, 48);
    AddCounter(after, "sent_bytes", last, 48);
    return RisesBetween(before, after);
  };
  EXPECT_EQ(rises((uint64_t{1} << 48) - 5, 5).Of("sent_bytes").value_or(0), 10);
  EXPECT_FALSE(rises(900, 0).was_reset());
  EXPECT_FALSE(rises(900, 0).Of("sent_bytes").has_value());
}

TEST(NicCounters, AReleasedAgentsBitsInFramesAreNotTakenForAllBits) {
  const auto bits = [](const char* source) {
    v1::PortFacts before;
    v1::PortFacts after;
    AddCounter(before, "received_bits", 0);
    AddCounter(after, "received_bits", 800);
    for (v1::PortFacts* facts : {&before, &after}) facts->mutable_counters(0)->set_source(source);
    return RisesBetween(before, after).Of("received_bits");
  };
  EXPECT_EQ(bits("rx_bits_phy").value_or(0), 800);
  EXPECT_FALSE(bits("rx_bits").has_value());
}

TEST(NicCounters, ThatAreAlwaysZeroProveNothing) {
  const v1::Report report = ReportOf(Bent([](v1::PortFacts& port, v1::HostFacts&, bool) {
    port.set_driver("acme");
    port.mutable_traits()->clear_family();
    port.mutable_traits()->set_priority_bytes_may_stay_zero(true);
    for (v1::Counter& counter : *port.mutable_wires(0)->mutable_counters()) counter.set_value(0);
  }));
  EXPECT_EQ(StatusOf(report, "counters.ber"), "beyond_hardware");
  EXPECT_EQ(StatusOf(report, "qos.priority"), "beyond_hardware");
  EXPECT_THAT(report.notes(), Contains(HasSubstr("does not know the driver acme")));
}

TEST(NicProviders, OneThatIsMissingIsNamedAndIsNoMissingDevice) {
  sim::Scenario scenario = ScenarioOf(AuditedPod(), "", "acceptance");
  scenario.on_answer = [](HostId host, v1::AgentMessage& message) {
    if (host != 0 || !message.has_surveyed()) return;
    v1::Problem& problem = *message.mutable_surveyed()->mutable_rails(0)->mutable_problem();
    problem.set_outcome(v1::OUTCOME_SETUP_ERROR);
    problem.set_detail("no provider for this driver: install libmlx5-rdmav*.so");
  };
  const v1::Report report = ReportOf(scenario);
  EXPECT_EQ(report.verdict(), "incomplete") << SummaryText(report);
  EXPECT_THAT(Findings(report), testing::IsEmpty());
  const auto finding = std::ranges::find_if(
      report.findings(), [](const v1::ReportFinding& one) { return one.kind() == "setup_error"; });
  ASSERT_TRUE(finding != report.findings().end()) << SummaryText(report);
  EXPECT_THAT(finding->evidence(), Contains(HasSubstr("install libmlx5-rdmav*.so")));
}

TEST(NicQos, AReleasedAgentsMlx5GetsTwoCommandsAndItsBroadcomNoIcrcPass) {
  sim::Scenario scenario =
      Bent([](v1::PortFacts& port, v1::HostFacts&, bool) { port.clear_traits(); });
  scenario.faults = {{.part = Part::Port(0), .kind = sim::Fault::Kind::kWrongDscp}};
  EXPECT_THAT(ReportOf(scenario).findings().at(0).action(),
              HasSubstr("--trust dscp && mlnx_qos -i rail0 --dscp2prio set,26,3"));
  const v1::Report report = ReportOf(Bent([](v1::PortFacts& port, v1::HostFacts&, bool) {
    port.set_driver("bnxt_en");
    port.clear_traits();
    AddCounter(port, "icrc_errors", 0);
  }));
  EXPECT_EQ(StatusOf(report, "counters.icrc"), "beyond_hardware");
}

TEST(NicQos, AForcedClassFailsAndAnE810sVlanDoesNotPass) {
  const v1::Report forced = ReportOf(
      Bent([](v1::PortFacts& port, v1::HostFacts&, bool) { port.set_forced_traffic_class(160); }));
  EXPECT_THAT(Findings(forced), ElementsAre("dscp port:gpu001/0"));
  const v1::Report tagged = ReportOf(Bent([](v1::PortFacts& port, v1::HostFacts&, bool) {
    port.mutable_traits()->set_ignores_service_level(true);
    port.mutable_wires(0)->mutable_qos()->set_trusts_dscp(false);
    port.mutable_gids(0)->set_vlan(true);
  }));
  EXPECT_EQ(StatusOf(tagged, "qos.dscp"), "unknown");
}

}  // namespace
}  // namespace railcheck
