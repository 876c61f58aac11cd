// The judge, with the planner and the run driver, on simulated fabrics.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "controller/report/summary_text.h"
#include "tests/support/made_fabric.h"
#include "tests/support/reports.h"

namespace railcheck {

namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

// gpu001 to gpu008 have rail 0 on leaf001, whose swp9 to swp16 lead to spine01 to spine08.
sim::Shape Clos(const std::string& more_keys = "") {
  return {.hosts = 32, .rails = 2, .hosts_per_leaf = 8, .spines = 8, .more_keys = more_keys};
}

v1::Report ReportOf(const sim::Scenario& scenario) {
  return sim::Simulate(scenario).value().report;
}

v1::Report ReportOf(const sim::Shape& shape, const std::string& faults,
                    const std::string& profile = "quick") {
  sim::Scenario scenario = ScenarioOf(MadeFabric(shape), faults, profile);
  if (!shape.addresses) scenario.switches.replies = sim::SwitchKind::Replies::kNone;
  return ReportOf(scenario);
}

sim::Scenario WithoutCabling(const std::string& faults, const std::string& profile) {
  sim::Scenario scenario = ScenarioOf(MadeFabric(Clos()), faults, profile);
  scenario.told = FabricFrom("hosts: gpu[001-032]\nrails: [mlx5_0, mlx5_1]\nlink_speed: 400G");
  return scenario;
}

TEST(Healthy, PassesWithEveryUplinkCoveredWhateverTheirNumberAndSpeed) {
  std::vector<sim::Shape> shapes = {
      Clos(), Clos("uplink_speed: 200G"), Clos("uplink_speed: 800G"), Clos(), Clos(), Clos()};
  shapes[3].spines = 3;
  shapes[4].spines = 12;
  shapes[5].loopbacks = true;
  for (const sim::Shape& shape : shapes) {
    const v1::Report report = ReportOf(shape, "", "acceptance");
    EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
    EXPECT_EQ(report.coverage().uplinks().measured(), 8 * shape.spines);
    EXPECT_EQ(report.coverage().pairs().measured(), report.coverage().pairs().planned());
    EXPECT_THAT(report.grouped_uplinks(), IsEmpty());
  }
}

TEST(OneFault, IsNamedWithItsKindOnAPortAndOnAnUplink) {
  const std::pair<std::string, std::string> kinds[] = {
      {"slow, factor: 0.9", "low_bandwidth"}, {"loss, rate: 0.00001", "packet_loss"},
      {"loss, rate: 0.05", "packet_loss"},    {"blackhole", "unreachable"},
      {"mtu, bytes: 1500", "path_mtu"},       {"delay, time: 40us", "high_latency"}};
  for (const std::string part : {"port:gpu011/1", "uplink:leaf002/swp12"}) {
    for (const auto& [fault, kind] : kinds) {
      for (const std::string direction : {"both", "up", "down"}) {
        const std::string entry =
            absl::StrCat("{part: \"", part, "\", fault: ", fault, ", direction: ", direction, "}");
        EXPECT_THAT(Findings(ReportOf(Clos(), entry)), ElementsAre(absl::StrCat(kind, " ", part)))
            << entry;
      }
    }
  }
}

TEST(OneFault, SaysWhichWayAndNamesBothEnds) {
  const v1::Report port =
      ReportOf(Clos(), R"({part: "port:gpu003/0", fault: slow, factor: 0.5, direction: down})");
  EXPECT_THAT(port.findings(0).summary(), HasSubstr("gpu003/0 is slow when receiving"));
  EXPECT_THAT(port.findings(0).evidence(), Contains("cable: gpu003 mlx5_0 <-> leaf001 swp3"));
  const v1::Report uplink =
      ReportOf(Clos(), R"({part: "uplink:spine02/swp1", fault: loss, rate: 0.001, direction: up})");
  EXPECT_THAT(uplink.findings(0).summary(),
              HasSubstr("uplink leaf001/swp10 loses packets from leaf001 to spine02"));
}

TEST(OneFault, OfAWholeIsOneFinding) {
  EXPECT_THAT(Findings(ReportOf(Clos(), R"({part: "switch:spine03", fault: blackhole})")),
              ElementsAre("unreachable switch:spine03"));
  EXPECT_THAT(Findings(ReportOf(Clos(), R"({part: "switch:leaf002", fault: mtu, bytes: 1500})")),
              ElementsAre("path_mtu switch:leaf002"));
  EXPECT_THAT(Findings(ReportOf(Clos(), R"({part: "host:gpu007", fault: slow, factor: 0.5})")),
              ElementsAre("low_bandwidth host:gpu007"));
  EXPECT_THAT(Findings(ReportOf(Clos(), R"({part: "rail:1", fault: slow, factor: 0.5})")),
              ElementsAre("low_bandwidth rail:1"));
}

TEST(OneFault, AnUplinkThatRoutingAvoidsIsStillFound) {
  EXPECT_THAT(Findings(ReportOf(Clos(), R"({part: "uplink:leaf003/swp9", fault: down})")),
              ElementsAre("unreachable uplink:leaf003/swp9"));
}

TEST(OneFault, WithOnlyOnePartnerBothPortsAreListed) {
  const v1::FabricSpec two =
      FabricFrom("hosts: gpu[1-2]\nrails: [a]\nlink_speed: 400G\ntopology: direct");
  EXPECT_THAT(
      Findings(ReportOf(ScenarioOf(two, R"({part: "port:gpu1/0", fault: slow, factor: 0.5})"))),
      ElementsAre("low_bandwidth port:gpu1/0,port:gpu2/0"));
}

// In virtual time. Finding the fault is `quick`'s cost, and the rest is the matrices'.
TEST(KnownFaults, CostAMatrixLittleTime) {
  // Tracing has a budget of its own, and its pace is the switches'.
  const sim::Shape shape = Clos("icmp_replies_per_second: 100000");
  const auto matrix_seconds = [&](const std::string& faults, size_t findings) {
    const v1::Report report = ReportOf(shape, faults, "acceptance");
    EXPECT_EQ(Findings(report).size(), findings) << SummaryText(report);
    return report.duration_seconds() - ReportOf(shape, faults).duration_seconds();
  };
  const double healthy = matrix_seconds("", 0);
  for (const char* fault : {R"({part: "uplink:leaf001/swp9", fault: blackhole})",
                            R"({part: "uplink:leaf001/swp9", fault: mtu, bytes: 1500})",
                            R"({part: "uplink:leaf001/swp9", fault: delay, time: 1ms})",
                            R"({part: "switch:spine03", fault: blackhole})",
                            R"({part: "port:gpu020/1", fault: delay, time: 1ms})",
                            R"({part: "port:gpu020/1", fault: blackhole})"}) {
    EXPECT_LT(matrix_seconds(fault, 1), 1.15 * healthy) << fault;
  }
}

TEST(Tracing, ADeadLeafDoesNotMakeItsPartnerUntraceable) {
  const v1::Report report = ReportOf(
      {.hosts = 64, .hosts_per_leaf = 16, .spines = 4, .links_per_spine = 4},
      R"({part: "switch:leaf023", fault: blackhole}, {part: "uplink:leaf024/swp26", fault: down})");
  EXPECT_THAT(Findings(report), UnorderedElementsAre("unreachable switch:leaf023",
                                                     "unreachable uplink:leaf024/swp26"));
  EXPECT_THAT(report.grouped_uplinks(), IsEmpty());
}

TEST(NoCabling, CollisionsBlameNobodyAndAcceptanceIsIncomplete) {
  const v1::Report quick = ReportOf(WithoutCabling("", "quick"));
  EXPECT_EQ(quick.verdict(), "pass");
  EXPECT_THAT(quick.notes(), Contains(HasSubstr("Uplinks were not covered")));
  const v1::Report acceptance = ReportOf(WithoutCabling("", "acceptance"));
  EXPECT_EQ(acceptance.verdict(), "incomplete") << SummaryText(acceptance);
  EXPECT_THAT(acceptance.gaps(),
              ElementsAre(HasSubstr("uplinks were not covered"), HasSubstr("bisection")));
}

TEST(NoCabling, LeavesOfOnePlaneHaveUplinksThoughTheFileListsNone) {
  const v1::FabricSpec spec =
      FabricFrom("hosts: gpu[1-2]\nrails: [a, b]\nlink_speed: 400G",
                 "a_node,a_port,z_node,z_port\ngpu1,a,leafa,1\ngpu2,a,leafa,2\ngpu1,b,leafb,"
                 "1\ngpu2,b,leafb,2\n");
  EXPECT_THAT(ReportOf(ScenarioOf(spec, "")).notes(),
              Contains(HasSubstr("Uplinks were not covered")));
}

TEST(NoCabling, BadPortsAreStillFound) {
  EXPECT_THAT(
      Findings(ReportOf(WithoutCabling(
          R"({part: "port:gpu009/0", fault: slow, factor: 0.6}, {part: "port:gpu020/1", fault: loss, rate: 0.001})",
          "acceptance"))),
      UnorderedElementsAre("low_bandwidth port:gpu009/0", "packet_loss port:gpu020/1"));
}

TEST(NoCabling, OneSwitchNeedsNone) {
  const v1::FabricSpec spec = FabricFrom(
      "hosts: gpu[1-8]\nrails: [a, b]\nlink_speed: 400G\ntopology: single_switch\nplanes: [[0], "
      "[1]]");
  const v1::Report report = ReportOf(ScenarioOf(spec, "", "acceptance"));
  EXPECT_EQ(report.verdict(), "pass");
  EXPECT_EQ(report.coverage().pairs().planned(), 2 * 8 * 7);
}

void ExpectOnlyGroupsProved(sim::Shape shape) {
  const v1::Report report = ReportOf(shape, "", "acceptance");
  EXPECT_EQ(report.verdict(), "incomplete") << SummaryText(report);
  EXPECT_THAT(report.gaps(), ElementsAre(HasSubstr("tested only as a group")));
  EXPECT_EQ(report.coverage().uplinks().group_only(), report.coverage().uplinks().planned());
  shape.more_keys += "\nskip_checks: [uplinks.each]";
  const v1::Report accepted = ReportOf(shape, "", "acceptance");
  EXPECT_EQ(accepted.verdict(), "pass") << SummaryText(accepted);
}

TEST(Unpinned, HealthyUplinksPassOnlyWhereGroupsAreAccepted) {
  sim::Shape parallel = Clos();
  parallel.spines = 4;
  parallel.links_per_spine = 2;
  parallel.loopbacks = true;
  ExpectOnlyGroupsProved(parallel);
  ExpectOnlyGroupsProved(Clos("load_balancing: adaptive"));
  for (const int spines : {2, 4, 8})
    ExpectOnlyGroupsProved(
        {.hosts = 32, .rails = 2, .hosts_per_leaf = 8, .spines = spines, .addresses = false});
}

TEST(Unpinned, ABadUplinkIsChargedToItsLeafAndNoSingleLink) {
  EXPECT_THAT(Findings(ReportOf(Clos("load_balancing: adaptive"),
                                R"({part: "uplink:leaf002/swp9", fault: down})")),
              ElementsAre("low_bandwidth switch:leaf002"));
}

TEST(Bonds, EachMemberIsLoadedAndJudged) {
  sim::Shape shape = Clos();
  shape.bond_members = 2;
  const v1::Report healthy = ReportOf(shape, "", "acceptance");
  EXPECT_EQ(healthy.verdict(), "pass") << SummaryText(healthy);
  const v1::Report slow = ReportOf(shape, R"({part: "port:gpu002/0.1", fault: slow, factor: 0.5})");
  EXPECT_THAT(Findings(slow), ElementsAre("low_bandwidth port:gpu002/0.1"));
  EXPECT_THAT(slow.findings(0).evidence(), Contains("cable: gpu002 rail0.1 <-> leaf001 swp4"));
  EXPECT_THAT(Findings(ReportOf(shape, R"({part: "port:gpu005/1.0", fault: down})")),
              ElementsAre("link_down port:gpu005/1.0"));
  EXPECT_THAT(Findings(ReportOf(shape, R"({part: "port:gpu005/1", fault: slow, factor: 0.5})")),
              ElementsAre("low_bandwidth port:gpu005/1"));
}

TEST(Scope, MixedModelsAreEachHeldToTheirOwnSpeed) {
  const v1::FabricSpec spec = FabricFrom(
      "hosts: gpu[1-7]\nrails: [a, b]\nlink_speed: 400G\ntopology: single_switch\n"
      "groups: [{hosts: \"gpu[5-7]\", rails: [c], link_speed: 200G}]\nexclude: [{hosts: gpu1, "
      "reason: away}]");
  const v1::Report healthy = ReportOf(ScenarioOf(spec, "", "acceptance"));
  EXPECT_EQ(healthy.verdict(), "pass") << SummaryText(healthy);
  EXPECT_THAT(healthy.headline(), HasSubstr("6 of 7 hosts"));
  EXPECT_THAT(
      Findings(ReportOf(ScenarioOf(spec, R"({part: "port:gpu4/0", fault: slow, factor: 0.6})"))),
      ElementsAre("low_bandwidth port:gpu4/0"));
}

TEST(Scope, OneHostBorrowsPartnersAndIsNotFailedForThem) {
  sim::Scenario scenario =
      ScenarioOf(MadeFabric(Clos()), R"({part: "port:gpu002/0", fault: slow, factor: 0.5})");
  scenario.request.set_hosts("gpu001");
  const v1::Report innocent = ReportOf(scenario);
  EXPECT_EQ(innocent.verdict(), "pass") << SummaryText(innocent);
  EXPECT_EQ(innocent.coverage().ports().planned(), 2);
  scenario.request.set_hosts("gpu002");
  EXPECT_THAT(Findings(ReportOf(scenario)), ElementsAre("low_bandwidth port:gpu002/0"));
}

TEST(Verdict, AnAbsentAgentIsIncompleteEvenIfThePlanCanDoWithoutIt) {
  sim::Shape shape = Clos("profiles: {links: [{pattern: uplinks}]}");
  shape.spines = 2;
  EXPECT_EQ(ReportOf(shape, "", "links").verdict(), "pass");
  EXPECT_EQ(ReportOf(shape, R"({part: "host:gpu004", fault: down})", "links").verdict(),
            "incomplete");
}

TEST(Verdict, AnAbsentAgentIsIncompleteAndAFailureOutranksThat) {
  const std::string absent = R"({part: "host:gpu004", fault: down})";
  const v1::Report report = ReportOf(Clos(), absent);
  EXPECT_EQ(report.verdict(), "incomplete");
  EXPECT_THAT(Findings(report, "warn"), Contains("agent_absent host:gpu004"));
  EXPECT_EQ(report.coverage().ports().measured(), 62);
  EXPECT_EQ(ReportOf(Clos(), absent + R"(, {part: "port:gpu009/0", fault: down})").verdict(),
            "fail");
}

// From gpu002's first turn on, `lost` of its reports never come, and all else does.
v1::Report WithReportsLost(int lost) {
  const sim::Shape shape = {
      .hosts = 6,
      .rails = 2,
      .spines = 0,
      .more_keys = "profiles: {matrix: [{pattern: per_rail, probes: [write_bw]}]}"};
  sim::Scenario scenario = ScenarioOf(MadeFabric(shape), "", "matrix");
  scenario.on_answer = [&](HostId host, v1::AgentMessage& answer) {
    if (host == 1 && (answer.has_report() || answer.has_timetable()) && lost-- > 0) answer.Clear();
  };
  return ReportOf(scenario);
}

TEST(Verdict, AnAgentThatWakesWithNothingToReportIsTakenBack) {
  const v1::Report report = WithReportsLost(1);
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  EXPECT_EQ(report.coverage().pairs().measured(), 60);
  EXPECT_THAT(Findings(report, "warn"), Contains("agent_unresponsive host:gpu002"));
}

TEST(Verdict, AnAgentWhoseProbesAlwaysHangIsIncomplete) {
  const v1::Report report = WithReportsLost(1000);
  EXPECT_EQ(report.verdict(), "incomplete") << SummaryText(report);
  EXPECT_EQ(report.coverage().pairs().measured(), 40);
  EXPECT_THAT(Findings(report), IsEmpty());
}

}  // namespace

}  // namespace railcheck
