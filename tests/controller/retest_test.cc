// Retests and waivers, on simulated fabrics.

#include <gmock/gmock.h>

#include "absl/strings/str_format.h"
#include "tests/controller/site.h"

namespace railcheck {

namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

void ExpectWholePass(const v1::Report& report, const v1::Report& first) {
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  EXPECT_EQ(report.coverage().ports().measured(), first.coverage().ports().planned());
  EXPECT_EQ(report.coverage().uplinks().measured(), first.coverage().uplinks().planned());
  EXPECT_GE(report.coverage().pairs().measured(), first.coverage().pairs().planned());
  EXPECT_EQ(report.coverage().pairs().measured(), report.coverage().pairs().planned());
  for (const v1::PortSummary& port : report.ports())
    EXPECT_THAT(port.verdict(), testing::AnyOf("pass", "warn"));
  for (const v1::UplinkSummary& uplink : report.uplinks())
    EXPECT_THAT(uplink.verdict(), testing::AnyOf("pass", "warn"));
}

std::vector<std::string> PortsFrom(const v1::Report& report) {
  std::vector<std::string> ports;
  for (const v1::PortSummary& port : report.ports()) {
    if (port.run() == report.run()) ports.push_back(absl::StrCat(port.host(), "/", port.rail()));
  }
  return ports;
}

TEST(Retest, TestsOnlyTheRepairedPortAndSoaksIt) {
  Site site;
  const v1::Report first = site.Run("acceptance", kSlowPort);
  const v1::Report second = site.Retest();
  ExpectWholePass(second, first);
  EXPECT_LT(5 * second.rounds(), first.rounds());
  EXPECT_THAT(PortsFrom(second), ElementsAre("gpu020/1"));
  EXPECT_EQ(second.ports(0).run(), first.run());
  EXPECT_EQ(WorkloadOf(second, "soak").figures().at("loaded_seconds"), 60);
  EXPECT_EQ(WorkloadOf(second, "allreduce").run(), second.run());
  EXPECT_EQ(WorkloadOf(second, "incast").run(), first.run());
  EXPECT_EQ(second.earlier_runs(0).fixed_size(), 1);
}

TEST(Retest, FailsUntilEachKindOfFaultIsRepaired) {
  for (const char* fault :
       {R"("port:gpu020/1", fault: slow, factor: 0.5)", R"("port:gpu020/1", fault: down)",
        R"("port:gpu020/1", fault: loss, rate: 0.001)", R"("port:gpu020/1", fault: crc_errors)",
        R"("port:gpu020/1", fault: high_ber)", R"("port:gpu020/1", fault: old_firmware)",
        R"("port:gpu020/1", fault: wrong_dscp)",
        R"("port:gpu020/1", fault: swap, with: "port:gpu021/1")",
        R"("uplink:leaf002/swp20", fault: blackhole)",
        R"("uplink:leaf002/swp20", fault: slow, factor: 0.5)",
        R"("uplink:leaf002/swp20", fault: down)", R"("switch:spine03", fault: mtu, bytes: 1500)",
        R"("switch:leaf003", fault: no_ecn)", R"("host:gpu007", fault: slow, factor: 0.5)"}) {
    SCOPED_TRACE(fault);
    const std::string faults = absl::StrCat("{part: ", fault, "}");
    Site site;
    const v1::Report first = site.Run("acceptance", faults);
    ASSERT_EQ(first.verdict(), "fail");
    const v1::Report again = site.Retest(faults);
    EXPECT_EQ(Findings(again), Findings(first)) << SummaryText(again);
    ExpectWholePass(site.Retest(), first);
  }
}

TEST(Retest, OfAMatrixAloneStillTestsThePort) {
  Site site(Pod("profiles: {mine: [{pattern: per_rail}]}"));
  const v1::Report first = site.Run("mine", kSlowPort);
  ExpectOnlyFailure(site.Retest(kSlowPort), "low_bandwidth port:gpu020/1");
  ExpectWholePass(site.Retest(), first);
}

TEST(Retest, FailsARepairThatHoldsOnlyForAMoment) {
  Site site;
  site.Run("quick", kSlowPort);
  ExpectOnlyFailure(
      site.Retest(R"({part: "port:gpu020/1", fault: dip, at: 40s, time: 3s, factor: 0.5})"),
      "intermittent port:gpu020/1");
  EXPECT_EQ(site.Retest().verdict(), "pass");
}

TEST(Retest, MakesUpForAHostThatWasAbsent) {
  Site site;
  const v1::Report first = site.Run("acceptance", R"({part: "host:gpu007", fault: down})");
  ASSERT_EQ(first.verdict(), "incomplete");
  EXPECT_EQ(site.Retest(R"({part: "host:gpu007", fault: down})").verdict(), "incomplete");
  const v1::Report last = site.Retest();
  ExpectWholePass(last, first);
  EXPECT_THAT(PortsFrom(last), ElementsAre("gpu007/0", "gpu007/1"));
}

TEST(Retest, CountsNoPairWhileEveryHostIsAbsent) {
  std::string absent;
  for (int host = 1; host <= Pod().hosts; ++host)
    absl::StrAppendFormat(&absent, R"({part: "host:gpu%03d", fault: down},)", host);
  absent.pop_back();
  for (const char* profile : {"quick", "acceptance"}) {
    SCOPED_TRACE(profile);
    Site site;
    const v1::Report first = site.Run(profile, absent);
    ASSERT_EQ(first.coverage().ports().measured(), 0);
    EXPECT_EQ(site.Retest(absent).coverage().pairs().measured(), 0);
    ExpectWholePass(site.Retest(), first);
  }
}

TEST(Retest, LetsNoRepeatedPairStandInForAnAbsentHost) {
  const std::string absent = R"({part: "host:gpu007", fault: down})";
  for (const char* stages : {"{pattern: line_rate}", "{pattern: line_rate}, {pattern: per_rail}"}) {
    SCOPED_TRACE(stages);
    Site site(Pod(absl::StrCat("profiles: {mine: [", stages, "]}")));
    const v1::Report first = site.Run("mine", absl::StrCat(absent, ",", kSlowPort));
    const v1::Report second = site.Retest(absent);
    EXPECT_EQ(second.verdict(), "incomplete");
    EXPECT_EQ(second.coverage().pairs().measured(), first.coverage().pairs().measured());
    ExpectWholePass(site.Retest(), first);
  }
}

TEST(Retest, KeepsAFaultWhoseHostCannotBeTested) {
  Site site;
  const v1::Report first = site.Run("quick", kSlowPort);
  const v1::Report second = site.Retest(R"({part: "host:gpu020", fault: down})");
  ExpectOnlyFailure(second, "low_bandwidth port:gpu020/1");
  EXPECT_EQ(second.findings(0).run(), first.run());
}

TEST(Retest, TestsWhatARepairTouchedToo) {
  Site site;
  site.Run("quick", kSlowPort);
  sim::Scenario scenario = site.PlanRetest(R"({part: "port:gpu003/0", fault: loss, rate: 0.01})");
  SetSerial(scenario, 2, "NEW-1");
  const v1::Report report = RunOf(scenario);
  ExpectOnlyFailure(report, "packet_loss port:gpu003/0");
  ASSERT_EQ(report.changes_size(), 1);
  EXPECT_EQ(report.changes(0).what() + " " + report.changes(0).after(), "module serial NEW-1");
}

TEST(Retest, CarriesOnARunThatWasCancelledAtAnyPoint) {
  const v1::Report whole = Site().Run("acceptance");
  for (const int seconds : {2, 4, 9, 21, 42, 46}) {
    SCOPED_TRACE(seconds);
    Site site;
    sim::Scenario scenario = site.Plan("acceptance", kSlowPort);
    scenario.cancel_after = absl::Milliseconds(300) + absl::Seconds(seconds);  // It looks for jobs.
    ASSERT_EQ(RunOf(scenario).state(), "cancelled");
    ExpectOnlyFailure(site.Retest(kSlowPort), "low_bandwidth port:gpu020/1");
    const v1::Report last = site.Retest();
    EXPECT_EQ(last.verdict(), "pass") << SummaryText(last);
    EXPECT_EQ(last.coverage().uplinks().measured(), whole.coverage().uplinks().planned());
    for (const char* pattern : {"allreduce", "bisection", "incast", "soak"})
      EXPECT_EQ(WorkloadOf(last, pattern).status(), "pass");
  }
}

TEST(Retest, ThatIsCancelledInItsSoakClearsNothing) {
  Site site;
  site.Run("quick", kSlowPort);
  sim::Scenario scenario = site.PlanRetest();
  scenario.cancel_after = absl::Seconds(20);
  ExpectOnlyFailure(RunOf(scenario), "low_bandwidth port:gpu020/1");
  EXPECT_EQ(WorkloadOf(site.Retest(), "soak").status(), "pass");
}

TEST(Retest, OfAHandoverSoaksOnlyThePartThatFlapped) {
  Site site({.hosts = 16,
             .rails = 2,
             .hosts_per_leaf = 8,
             .spines = 8,
             .more_keys = "expect: {firmware: '*'}"});
  sim::Scenario scenario =
      site.Plan("handover", R"({part: "port:gpu003/0", fault: outage, at: 90s, time: 1s})");
  scenario.request.set_duration_seconds(120);
  const v1::Report first = RunOf(scenario);
  ExpectOnlyFailure(first, "link_flap port:gpu003/0");
  const v1::Report second = site.Retest();
  ExpectWholePass(second, first);
  const v1::WorkloadResult& soak = *second.workloads().rbegin();
  EXPECT_EQ(soak.figures().at("loaded_seconds"), 120);
  EXPECT_LT(soak.figures().at("total_gbps"), 800);
}

TEST(Retest, FollowsAnExclusionAndRefusesOtherLimits) {
  Site site;
  site.Run("acceptance", R"({part: "port:gpu020/1", fault: down})");
  site.spec = MadeFabric(Pod("limits: {bandwidth: 40%}"));
  EXPECT_THAT(sim::Simulate(site.PlanRetest()).status().ToString(), HasSubstr("have changed"));
  site.spec = MadeFabric(Pod("exclude: [{hosts: gpu020, reason: no board}]"));
  const v1::Report report = site.Retest(R"({part: "port:gpu020/1", fault: down})");
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  EXPECT_THAT(report.headline(), HasSubstr("63 of 64 hosts"));
  EXPECT_EQ(report.coverage().ports().planned(), 126);
}

TEST(Retest, LeavesNoWarningOfAnAgentThatHasComeSince) {
  Site site;
  sim::Scenario scenario = site.Plan("quick", R"({part: "host:gpu007", fault: down})");
  scenario.request.set_rails("0");
  RunOf(scenario);
  EXPECT_THAT(Findings(site.Retest(), "warn"), Not(Contains(HasSubstr("agent_"))));
}

TEST(Retest, LoadsAPortWhoseCountersWereUnknown) {
  Site site;
  sim::Scenario scenario = site.Plan("acceptance", "");
  scenario.on_answer = [](HostId host, v1::AgentMessage& answer) {
    if (host == 6 && answer.has_reread()) answer.mutable_reread()->clear_rails();
  };
  ASSERT_EQ(RunOf(scenario).verdict(), "incomplete");
  ExpectOnlyFailure(site.Retest(R"({part: "port:gpu007/0", fault: crc_errors})"),
                    "packet_loss port:gpu007/0");
}

TEST(Retest, DoesNotUndoWhatALaterRunFound) {
  Site site;
  const v1::Report first = site.Run("quick");
  site.Run("quick", R"({part: "port:gpu001/0", fault: slow, factor: 0.5})");
  sim::Scenario scenario = site.PlanRetest();
  scenario.request.set_retest_of(first.run());
  RunOf(scenario);
  const std::vector<Store::PortResult> ports = site.store->LatestPorts().value();
  EXPECT_EQ(std::count_if(ports.begin(), ports.end(),
                          [](const auto& port) { return port.summary.verdict() == "fail"; }),
            1);
}

TEST(Waiver, OfOneFaultDoesNotClearAnotherThatCouldNotBeRetested) {
  Site site(Pod("profiles: {mine: [{pattern: line_rate}, {pattern: soak, duration: 1m}]}"));
  site.Run("mine", R"({part: "port:gpu020/1", fault: outage, at: 30s, time: 1s})");
  sim::Scenario scenario = site.PlanRetest(kSlowPort);
  AddWaiver(scenario, "port:gpu020/1", "low_bandwidth");
  ExpectOnlyFailure(RunOf(scenario), "link_flap port:gpu020/1");
  ++scenario.seed;
  AddWaiver(scenario, "port:gpu020/1", "link_flap");
  const v1::Report report = RunOf(scenario);
  EXPECT_THAT(report.headline(), AllOf(HasSubstr("PASS"), HasSubstr("2 waived")));
  EXPECT_EQ(report.coverage().ports().left_out(), 1);
  EXPECT_THAT(report.notes(), AllOf(Contains(HasSubstr("left out of the workloads")),
                                    Not(Contains(HasSubstr("not used")))));
}

TEST(Waiver, KeepsTheFindingInViewAndCarriesOverToARetest) {
  Site site;
  sim::Scenario scenario = site.Plan("acceptance", kSlowPort);
  AddWaiver(scenario, "host:gpu020", "low_bandwidth");
  for (const v1::Report& report : {RunOf(scenario), site.Retest(kSlowPort)}) {
    EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
    EXPECT_THAT(SummaryText(report),
                AllOf(HasSubstr("WAIVED  gpu020/1 is slow"),
                      HasSubstr("waived until 2999-01-01: on order"), HasSubstr("; 1 waived")));
  }
}

TEST(Waiver, HoldsOnlyForItsPartAndKindAndUntilItsDay) {
  sim::Scenario scenario = Site().Plan("quick", kSlowPort);
  AddWaiver(scenario, "port:gpu020/0", "low_bandwidth");
  AddWaiver(scenario, "port:gpu020/1", "packet_loss");
  AddWaiver(scenario, "port:gpu020/1", "low_bandwidth", "2020-02-29");
  const v1::Report report = RunOf(scenario);
  ExpectOnlyFailure(report, "low_bandwidth port:gpu020/1");
  EXPECT_THAT(report.notes(),
              AllOf(Contains(HasSubstr("expired on 2020-02-29")),
                    Contains(HasSubstr("packet_loss on port:gpu020/1 was not used"))));
  AddWaiver(scenario, "port:gpu999/1", "low_bandwidth");
  EXPECT_THAT(sim::Simulate(scenario).status().ToString(), HasSubstr("no part 'port:gpu999/1'"));
}

TEST(Waiver, DoesNotMakeUpForWhatWasNotMeasured) {
  sim::Scenario scenario = Site().Plan("acceptance", R"({part: "port:gpu020/1", fault: down})");
  AddWaiver(scenario, "port:gpu020/1", "link_down");
  EXPECT_EQ(RunOf(scenario).verdict(), "incomplete");
}

}  // namespace

}  // namespace railcheck
