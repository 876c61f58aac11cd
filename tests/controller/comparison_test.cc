// Diffs and histories, on simulated fabrics.

#include "controller/results/comparison.h"

#include <gmock/gmock.h>

#include "controller/report/history.h"
#include "controller/store/run_chain.h"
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
