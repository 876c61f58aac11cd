// Tenants, the frontend, silent hosts and the probe of one pair, on simulated fabrics.

#include <gmock/gmock.h>

#include "tests/controller/workload_runs.h"

namespace railcheck {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

constexpr char kIsolation[] = "{pattern: isolation}";
constexpr char kFrontend[] = "{pattern: frontend}";

sim::Shape WithTenants() {
  return Pod(R"(tenants: {red: "gpu[001-008,017-024]", blue: "gpu[009-016,025-064]"})");
}
sim::Shape WithFrontend() { return Pod("frontend: {netdev: bond0, link_speed: 100G}"); }

TEST(Isolation, PassesWhenTenantsReachOnlyThemselves) {
  const v1::Report report = RunOf(kIsolation, "", WithTenants());
  ExpectClean(report);
  EXPECT_EQ(FigureOf(report, "reached"), 128);
  EXPECT_GE(FigureOf(report, "blocked"), 128);
}

TEST(Isolation, NamesThePortOrTheLeafThatLeaks) {
  EXPECT_THAT(Findings(RunOf(kIsolation, R"({part: "port:gpu003/1", fault: leak})", WithTenants())),
              ElementsAre(AllOf(StartsWith("tenant_leak"), HasSubstr("port:gpu003/1"))));
  EXPECT_THAT(
      Findings(RunOf(kIsolation, R"({part: "switch:leaf001", fault: leak})", WithTenants())),
      ElementsAre(AllOf(StartsWith("tenant_leak"), HasSubstr("switch:leaf001"))));
}

TEST(Isolation, ADeadPortIsNotIsolated) {
  const v1::Report report =
      RunOf(kIsolation, R"({part: "port:gpu003/1", fault: blackhole})", WithTenants());
  ExpectOnlyFailure(report, "unreachable port:gpu003/1");
  EXPECT_THAT(report.gaps(),
              Contains(AllOf(HasSubstr("gpu003/1"), HasSubstr("could not be tried"))));
}

TEST(Isolation, NamesTheBytesThatVxlanAdds) {
  std::string faults;
  for (int spine = 1; spine <= 16; ++spine)
    absl::StrAppend(&faults, "{part: \"switch:spine", absl::Dec(spine, absl::kZeroPad2),
                    "\", fault: mtu, bytes: 4180},");
  const v1::Report report = RunOf(kIsolation, faults, WithTenants());
  EXPECT_THAT(Findings(report), AllOf(Not(IsEmpty()), Each(StartsWith("path_mtu"))))
      << SummaryText(report);
  EXPECT_THAT(SummaryText(report), HasSubstr("50 bytes"));
}

TEST(Frontend, MeasuresThroughputAndRoundTrips) {
  const v1::Report report = RunOf(kFrontend, "", WithFrontend());
  ExpectClean(report);
  EXPECT_NEAR(FigureOf(report, "median_gbps"), 100.0 * 1448 / 1538, 2);
  EXPECT_NEAR(FigureOf(report, "latency_us"), 60, 5);
}

TEST(Frontend, NamesASlowHostAndASharedNic) {
  ExpectOnlyFailure(RunOf(kFrontend, R"({part: "host:gpu009", fault: slow_frontend, factor: 0.25})",
                          WithFrontend()),
                    "frontend_slow host:gpu009");
  ExpectOnlyFailure(RunOf(kFrontend, R"({part: "host:gpu009", fault: shared_nic})", WithFrontend()),
                    "frontend_shares_nic host:gpu009");
}

TEST(Frontend, OfABorrowedPartnerIsNotJudged) {
  sim::Scenario scenario =
      StagesOn(WithFrontend(), kFrontend, R"({part: "host:gpu002", fault: shared_nic})");
  scenario.request.set_hosts("gpu001");
  const v1::Report report = RunOf(scenario);
  EXPECT_THAT(Findings(report), IsEmpty());
  EXPECT_THAT(Findings(report, "warn"), Contains("frontend_shares_nic host:gpu002"));
}

TEST(SilentHosts, AreWarnedOf) {
  const v1::Report slow =
      RunOf("{pattern: line_rate}", R"({part: "port:gpu003/0", fault: slow_arp, time: 1500ms})");
  EXPECT_THAT(Findings(slow, "warn"), Contains("slow_neighbour port:gpu003/0"))
      << SummaryText(slow);
  const v1::Report silent =
      RunOf("{pattern: line_rate}", R"({part: "port:gpu003/0", fault: silent})");
  EXPECT_THAT(Findings(silent, "warn"), Contains("one_way_neighbour port:gpu003/0"))
      << SummaryText(silent);
  EXPECT_THAT(Findings(silent), IsEmpty());
}

sim::Scenario Probe(const std::string& src, const std::string& dst,
                    const std::string& faults = "") {
  sim::Scenario scenario = ScenarioOf(MadeFabric(Pod()), faults, "");
  scenario.request.set_probe_src(src);
  scenario.request.set_probe_dst(dst);
  return scenario;
}

TEST(Probe, SweepsTheSizesAndTracesBothWays) {
  const v1::Report report = RunOf(Probe("gpu001/0", "gpu040/0"));
  ExpectClean(report);
  const v1::WorkloadResult& probe = report.workloads(0);
  EXPECT_THAT(probe.summary(),
              testing::MatchesRegex("out gpu001/0 -> leaf001 swp.. -> spine.. swp.* -> gpu040/0; "
                                    "back gpu040/0 -> .* -> spine.* -> leaf001 -> gpu001/0"));
  ASSERT_EQ(probe.rows_size(), 8);
  EXPECT_LT(probe.rows(0).figures().at("write_gbps"), probe.rows(7).figures().at("write_gbps"));
}

TEST(Probe, ListsBothPortsOfABadPair) {
  const v1::Report report =
      RunOf(Probe("gpu001/0", "gpu002/0", R"({part: "port:gpu002/0", fault: slow, factor: 0.5})"));
  ExpectOnlyFailure(report, "low_bandwidth port:gpu001/0,port:gpu002/0");
}

TEST(Probe, RefusesWhatIsNoPair) {
  for (const char* dst : {"gpu001/0", "gpu001/1", "gpu002", "gpu002/2", "gpu002/-1", "gpu999/0"})
    EXPECT_TRUE(absl::IsInvalidArgument(sim::Simulate(Probe("gpu001/0", dst)).status())) << dst;
}

}  // namespace
}  // namespace railcheck
