// Diffs and histories, on simulated fabrics.

#include "controller/results/comparison.h"

#include <gmock/gmock.h>

#include "controller/report/comparison_text.h"
#include "controller/report/history.h"
#include "controller/store/run_chain.h"
#include "controller/topology/part_names.h"
#include "tests/controller/site.h"

namespace railcheck {

namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

std::vector<std::string> Faults(
    const google::protobuf::RepeatedPtrField<v1::ReportFinding>& findings) {
  v1::Report report;
  *report.mutable_findings() = findings;
  return Findings(report);
}

TEST(Diff, SortsFindingsIntoNewFixedLastingAndUntested) {
  Site site;
  const std::string lasting = R"({part: "uplink:leaf002/swp20", fault: loss, rate: 0.01})";
  const v1::Report first = site.Run(
      "quick",
      absl::StrCat(kSlowPort, ",", lasting, R"(, {part: "port:gpu040/0", fault: old_firmware})"));
  site.Run(
      "quick",
      lasting + R"(, {part: "port:gpu003/0", fault: down}, {part: "host:gpu040", fault: down})");
  const v1::RunDiff diff = CompareRuns(*site.store, first.run(), "latest").value();
  EXPECT_THAT(Faults(diff.new_findings()), ElementsAre("link_down port:gpu003/0"));
  EXPECT_THAT(Faults(diff.fixed_findings()), ElementsAre("low_bandwidth port:gpu020/1"));
  EXPECT_THAT(Faults(diff.lasting_findings()), ElementsAre("packet_loss uplink:leaf002/swp20"));
  EXPECT_THAT(Faults(diff.untested_findings()), ElementsAre("firmware port:gpu040/0"));
}

TEST(Diff, HostMemorySaysNothingOfAGpusPath) {
  Site site(Pod("profiles: {mine: [{pattern: line_rate, memory: gpu}]}"));
  const std::string fault = R"({part: "port:gpu003/0", fault: slow_gpu, factor: 0.4})";
  const v1::Report first = site.Run("mine", fault);
  site.Run("quick", fault);
  EXPECT_THAT(Faults(CompareRuns(*site.store, first.run(), "latest")->untested_findings()),
              ElementsAre("gpu_path host:gpu003"));
  site.Run("mine");
  EXPECT_THAT(Faults(CompareRuns(*site.store, first.run(), "latest")->fixed_findings()),
              ElementsAre("gpu_path host:gpu003"));
}

TEST(Diff, FindsAPortThatGotWorseWithinTheLimitAndNoOther) {
  Site site(Pod("limits: {bandwidth: 80%}"));
  ASSERT_TRUE(site.store->SetBaseline(*site.store->FindRun(site.Run("quick").run())).ok());
  site.Run("quick");
  EXPECT_THAT(CompareRuns(*site.store, "baseline", "latest")->drifts(), IsEmpty());
  sim::Scenario scenario = site.Plan(
      "quick",
      R"({part: "port:gpu020/1", fault: slow, factor: 0.88}, {part: "port:gpu030/0", fault: delay, time: 2us})");
  SetSerial(scenario, 2, "NEW-1");
  ASSERT_EQ(RunOf(scenario).verdict(), "pass");
  const v1::RunDiff diff = CompareRuns(*site.store, "baseline", "latest").value();
  std::set<std::string> worse;
  for (const v1::RunDiff::Drift& drift : diff.drifts())
    worse.insert(drift.part() + drift.figure().substr(drift.figure().rfind('_')));
  EXPECT_THAT(worse, ElementsAre("port:gpu020/1_gbps", "port:gpu030/0_us"));
  ASSERT_EQ(diff.changes_size(), 1);
  EXPECT_EQ(diff.changes(0).part(), "port:gpu003/0");
}

TEST(Diff, LeavesOutTransientsThatOnlyWarn) {
  Site site;
  const std::vector<StoredRun> clean = LoadChain(*site.store, site.Run("quick").run()).value();
  std::vector<StoredRun> odd = clean;
  v1::ReportFinding& finding = *odd.back().report.add_findings();
  finding.set_kind("transient");
  finding.set_severity("warn");
  finding.add_suspects("port:gpu003/0");
  EXPECT_THAT(DiffOf(clean, odd).new_findings(), IsEmpty());
  EXPECT_THAT(DiffOf(odd, clean).fixed_findings(), IsEmpty());
  finding.set_severity("fail");
  EXPECT_THAT(Faults(DiffOf(clean, odd).new_findings()), ElementsAre("transient port:gpu003/0"));
}

TEST(Diff, AWarningThatHasBecomeAFaultSinceHandoverIsNew) {
  Site site;
  std::vector<StoredRun> baseline = LoadChain(*site.store, site.Run("quick").run()).value();
  v1::ReportFinding& warning = *baseline.back().report.add_findings();
  warning.set_kind("optic_power");
  warning.set_severity("warn");
  warning.add_suspects("port:gpu003/0");
  LaterResults later;
  v1::OpenFinding& open = *later.open.add_findings();
  open.set_part("port:gpu003/0");
  *open.mutable_finding() = warning;
  EXPECT_EQ(DiffSince(baseline, later).lasting_findings_size(), 1);
  open.mutable_finding()->set_severity("fail");
  EXPECT_THAT(Faults(DiffSince(baseline, later).new_findings()),
              ElementsAre("optic_power port:gpu003/0"));
}

TEST(History, TakesEitherEndOfACable) {
  Site site;
  site.Run("quick");
  const Fabric fabric(site.spec);
  const auto named = [&](const v1::CableSpec::End& end, const char* gap) {
    return HistoryOf(*site.store, absl::StrCat(end.node(), gap, end.port()), 50).value().part();
  };
  const v1::CableSpec& cable = site.spec.cables(fabric.port(5).cables[0]);
  EXPECT_EQ(named(cable.a(), "/"), PartName(fabric, Part::Port(5)));
  EXPECT_EQ(named(cable.z(), "/"), PartName(fabric, Part::Port(5)));
  EXPECT_EQ(named(cable.z(), " "), PartName(fabric, Part::Port(5)));
  const v1::CableSpec& uplink = site.spec.cables(fabric.uplinks()[3].cable);
  EXPECT_EQ(named(uplink.a(), "/"), PartName(fabric, Part::Uplink(3)));
  EXPECT_EQ(named(uplink.z(), "/"), PartName(fabric, Part::Uplink(3)));
  EXPECT_TRUE(absl::IsNotFound(HistoryOf(*site.store, "leaf001/swp999", 50).status()));
}

TEST(History, FollowsAModuleFromPortToPortWithItsReadings) {
  Site site;
  sim::Scenario first = site.Plan("quick", "");
  SetSerial(first, 2, "MOVED-1");
  RunOf(first);
  sim::Scenario second = site.Plan("quick", R"({part: "port:gpu020/0", fault: dim_optic})");
  SetSerial(second, 19, "MOVED-1");
  RunOf(second);
  const v1::PartHistory history = HistoryOf(*site.store, "moved-1", 50).value();
  EXPECT_EQ(history.part(), "module:MOVED-1");
  ASSERT_EQ(history.entries_size(), 2);
  EXPECT_EQ(history.entries(0).modules(0).part(), "port:gpu003/0");
  const v1::PartHistory::Entry& last = history.entries(1);
  EXPECT_EQ(last.modules(0).part(), "port:gpu020/0");
  EXPECT_EQ(last.changes(0).what(), "place");
  EXPECT_LT(last.rx_dbm(), history.entries(0).rx_dbm() - 5);
  EXPECT_NEAR(last.temperature_c(), 48, 0.1);
  EXPECT_GT(last.raw_ber(), 1e-5);
  EXPECT_THAT(HistoryText(history), ::testing::HasSubstr("48.0 C"));
}

TEST(History, FollowsOnePartThroughTheRunsThatTestedIt) {
  Site site;
  site.Run("quick");
  site.Run("quick", R"({part: "port:gpu020/0", fault: slow, factor: 0.5})");
  sim::Scenario scenario = site.PlanRetest();
  SetSerial(scenario, 19, "NEW-1");
  RunOf(scenario);
  const v1::PartHistory port = HistoryOf(*site.store, "gpu020/0", 50).value();
  ASSERT_EQ(port.entries_size(), 3);
  EXPECT_THAT(port.entries(1).findings(), Contains("low_bandwidth"));
  EXPECT_NEAR(port.entries(1).write_gbps(), 196, 8);
  EXPECT_EQ(port.entries(2).verdict(), "pass");
  EXPECT_EQ(port.entries(2).changes(0).after(), "NEW-1");
  const v1::PartHistory uplink = HistoryOf(*site.store, "uplink:leaf001/swp17", 50).value();
  ASSERT_EQ(uplink.entries_size(), 2);
  EXPECT_NEAR(uplink.entries(0).write_gbps(), 386, 15);
  EXPECT_TRUE(absl::IsNotFound(HistoryOf(*site.store, "gpu999/0", 50).status()));
}

}  // namespace

}  // namespace railcheck
