// Soak and failover, and the profiles that hold workloads, on simulated fabrics.

#include <gmock/gmock.h>

#include "tests/controller/workload_runs.h"

namespace railcheck {
namespace {

using ::testing::AllOf;

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using ::testing::UnorderedElementsAre;

constexpr char kSoak[] = "{pattern: soak, duration: 5m}";
constexpr char kFailover[] = "{pattern: failover, duration: 1m}";

TEST(Soak, LoadsEveryPortAndBoundsTheBitErrorRate) {
  const v1::Report report = RunOf(kSoak);
  ExpectClean(report);
  EXPECT_EQ(FigureOf(report, "loaded_seconds"), 300);
  EXPECT_GT(FigureOf(report, "total_gbps"), 128 * 0.9 * 392);
  // With no error seen, the bound is 3 over the bits that one port received.
  EXPECT_EQ(FigureOf(report, "effective_ber"), 0);
  EXPECT_NEAR(FigureOf(report, "effective_ber_bound") * 300 * 370e9, 3, 0.3);
}

TEST(Soak, NamesAFlapWithItsTime) {
  const v1::Report report =
      RunOf(kSoak, R"({part: "port:gpu007/1", fault: outage, at: 100s, time: 1500ms})");
  ExpectOnlyFailure(report, "link_flap port:gpu007/1");
  EXPECT_EQ(FigureOf(report, "flaps"), 1);
  ASSERT_EQ(report.workloads(0).events_size(), 1);
  absl::Time began;
  absl::Time dipped;
  ASSERT_TRUE(absl::ParseTime(absl::RFC3339_full, report.started(), &began, nullptr));
  ASSERT_TRUE(
      absl::ParseTime(absl::RFC3339_full, report.workloads(0).events(0).time(), &dipped, nullptr));
  EXPECT_NEAR(absl::ToDoubleSeconds(dipped - began), 100, 2);
}

TEST(Soak, OnTwoLeavesTheLinkDownTellsAPortFromItsPartner) {
  ExpectOnlyFailure(
      RunOf(kSoak, R"({part: "port:gpu002/0", fault: outage, at: 100s, time: 1500ms})",
            {.hosts = 4, .rails = 1, .hosts_per_leaf = 2, .spines = 2}),
      "link_flap port:gpu002/0");
}

TEST(Soak, TellsAFlapFromADipAtTheSameTime) {
  const v1::Report report =
      RunOf(kSoak, R"({part: "port:gpu007/1", fault: outage, at: 100s, time: 2s},
      {part: "host:gpu007", fault: dip, at: 99s, time: 4s, factor: 0.5})");
  ExpectOnlyFailure(report, "link_flap port:gpu007/1");
}

TEST(Soak, WarnsOfADipAndOfAHotOptic) {
  const v1::Report report =
      RunOf(kSoak, R"({part: "uplink:leaf002/swp20", fault: dip, at: 70s, time: 5s, factor: 0.3},
      {part: "port:gpu040/0", fault: overheat, at: 100s, time: 70s})");
  EXPECT_EQ(report.verdict(), "pass");
  EXPECT_THAT(Findings(report, "warn"), UnorderedElementsAre("intermittent uplink:leaf002/swp20",
                                                             "overheating port:gpu040/0"))
      << SummaryText(report);
}

TEST(Soak, TellsALastingFaultAsWhatItIs) {
  ExpectOnlyFailure(RunOf(kSoak, R"({part: "port:gpu007/1", fault: slow, factor: 0.5})"),
                    "low_bandwidth port:gpu007/1");
}

TEST(Soak, JudgesRatesWherePathsCannotBePinned) {
  const sim::Shape adaptive = Pod("load_balancing: adaptive");
  ExpectClean(RunOf(kSoak, "", adaptive));
  ExpectOnlyFailure(RunOf(kSoak, R"({part: "port:gpu007/1", fault: slow, factor: 0.3})", adaptive),
                    "low_bandwidth port:gpu007/1");
}

TEST(Soak, RetestsAPairAgainThatWasClearedOnce) {
  ExpectOnlyFailure(
      RunOf(kSoak, R"({part: "port:gpu007/1", fault: dip, at: 0s, time: 32s, factor: 0.5},
      {part: "port:gpu007/1", fault: dip, at: 150s, time: 1h, factor: 0.5})"),
      "low_bandwidth port:gpu007/1");
}

TEST(Soak, IsIncompleteIfAHostHasNobodyToTalkTo) {
  const v1::Report report = RunOf(kSoak, "", Pod("tenants: {red: gpu001}"));
  EXPECT_EQ(report.verdict(), "incomplete");
  EXPECT_THAT(report.gaps(), testing::Contains("soak: 2 ports had no partner, such as gpu001/0"));
}

TEST(Failover, IsIncompleteIfNothingWasTakenAway) {
  const v1::Report report = RunOf(kFailover);
  EXPECT_EQ(report.verdict(), "incomplete");
  EXPECT_THAT(report.gaps(), ElementsAre(HasSubstr("no path was interrupted")));
}

TEST(Failover, TimesAnOutageAndHoldsItAgainstTheLimit) {
  const v1::Report slow =
      RunOf(kFailover, R"({part: "switch:spine07", fault: outage, at: 30s, time: 2s})");
  ExpectOnlyFailure(slow, "outage switch:spine07");
  EXPECT_NEAR(FigureOf(slow, "outage_seconds"), 2, 0.05);
  const v1::Report quick =
      RunOf(kFailover, R"({part: "switch:spine07", fault: outage, at: 30s, time: 400ms})");
  ExpectClean(quick);
  EXPECT_NEAR(FigureOf(quick, "outage_seconds"), 0.4, 0.05);
}

TEST(Failover, APulledCableCostsOnlyItsOwnPort) {
  const v1::Report report =
      RunOf(kFailover, R"({part: "port:gpu007/1", fault: outage, at: 30s, time: 5m})");
  ExpectOnlyFailure(report, "outage port:gpu007/1");
  EXPECT_EQ(FigureOf(report, "ports_affected"), 1);
  EXPECT_THAT(report.findings(0).summary(), HasSubstr("at least"));
}

TEST(Failover, ALinkThatDropsWithinTheLimitIsNoFlap) {
  ExpectClean(RunOf(kFailover, R"({part: "port:gpu007/1", fault: outage, at: 30s, time: 400ms})"));
}

std::vector<std::string> Statuses(const v1::Report& report) {
  std::vector<std::string> statuses;
  for (const v1::WorkloadResult& workload : report.workloads())
    statuses.push_back(absl::StrCat(workload.pattern(), " ", workload.status()));
  return statuses;
}

TEST(Acceptance, RunsTheWorkloadsThatTheFileDescribes) {
  EXPECT_THAT(Statuses(RunOf(ScenarioOf(MadeFabric(Pod()), "", "acceptance"))),
              ElementsAre("allreduce pass", "bisection pass", "incast pass"));
  const v1::Report report =
      RunOf(ScenarioOf(MadeFabric(Pod(R"(tenants: {red: "gpu[001-032]", blue: "gpu[033-064]"}
skip_checks: [uplinks.each]
frontend: {netdev: bond0, link_speed: 100G})")),
                       "", "acceptance"));
  ExpectClean(report);
  EXPECT_THAT(Statuses(report), ElementsAre("allreduce pass", "bisection pass", "incast pass",
                                            "isolation pass", "frontend pass"));
}

TEST(Acceptance, PassesOnTwoHostsBackToBack) {
  const v1::Report report = RunOf(
      ScenarioOf(FabricFrom("hosts: gpu[1-2]\nrails: [a, b]\nlink_speed: 400G\ntopology: direct"),
                 "", "acceptance"));
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  EXPECT_THAT(Statuses(report),
              ElementsAre("allreduce pass", "bisection not_applicable", "incast not_applicable"));
}

TEST(Acceptance, AddsNoFindingForAFaultThatIsKnownAlready) {
  for (const char* part : {"port:gpu020/1", "uplink:leaf002/swp20", "switch:spine03"}) {
    for (const char* fault : {"slow, factor: 0.3", "blackhole", "loss, rate: 0.01"}) {
      const v1::Report report = RunOf(
          ScenarioOf(MadeFabric(Pod()), absl::StrCat("{part: \"", part, "\", fault: ", fault, "}"),
                     "acceptance"));
      EXPECT_THAT(Findings(report), ElementsAre(testing::EndsWith(part))) << SummaryText(report);
    }
  }
}

sim::Scenario Handover(const std::string& faults,
                       const std::string& keys = "expect: {firmware: '*'}") {
  sim::Scenario scenario = ScenarioOf(
      MadeFabric({.hosts = 16, .rails = 2, .hosts_per_leaf = 8, .spines = 8, .more_keys = keys}),
      faults, "handover");
  scenario.request.set_duration_seconds(120);
  return scenario;
}

TEST(Handover, NeedsTheFirmwareNamed) {
  EXPECT_THAT(sim::Simulate(Handover("", "")).status().ToString(), HasSubstr("firmware"));
  const v1::Report report = RunOf(Handover(""));
  ExpectClean(report);
  EXPECT_EQ(WorkloadOf(report, "soak").figures().at("loaded_seconds"), 120);
  EXPECT_GT(report.ports(0).gpu_send_gbps(), 370);
}

TEST(Handover, FailsAFaultThatComesAndGoes) {
  const v1::Report report =
      RunOf(Handover(R"({part: "port:gpu003/0", fault: dip, at: 90s, time: 5s, factor: 0.3})"));
  EXPECT_THAT(Findings(report),
              ElementsAre(AllOf(StartsWith("intermittent"), HasSubstr("port:gpu003/0"))))
      << SummaryText(report);
}

TEST(Handover, BlamesThePciePathForAPortThatIsSlowOnlyFromItsGpu) {
  const v1::Report report =
      RunOf(Handover(R"({part: "port:gpu003/0", fault: slow_gpu, factor: 0.4})"));
  ExpectOnlyFailure(report, "gpu_path host:gpu003");
  EXPECT_THAT(report.findings(0).summary(), HasSubstr("PCIe"));
}

TEST(GpuMemory, ASlowCableIsStillTheCablesFault) {
  ExpectOnlyFailure(RunOf("{pattern: line_rate, memory: gpu}",
                          R"({part: "port:gpu003/0", fault: slow, factor: 0.4})"),
                    "low_bandwidth port:gpu003/0");
}

TEST(GpuMemory, IsNeverReplacedByHostMemory) {
  const v1::Report report =
      RunOf("{pattern: line_rate, memory: gpu}", R"({part: "host:gpu003", fault: no_gpudirect})");
  ExpectOnlyFailure(report, "gpudirect_unavailable host:gpu003");
  EXPECT_EQ(report.coverage().ports().measured(), 126) << SummaryText(report);
}

}  // namespace
}  // namespace railcheck
