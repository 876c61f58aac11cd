// GPU memory in `acceptance` and `handover`.
#include <gmock/gmock.h>

#include <functional>
#include <string>

#include "controller/report/summary_text.h"
#include "controller/stages/profiles.h"
#include "tests/controller/bent_facts.h"

namespace railcheck {
namespace {

class GpuStageTest : public testing::Test {
 protected:
  static sim::Scenario Plan(const std::string& profile, const std::string& faults = "",
                            const std::string& keys = "") {
    sim::Scenario scenario = ScenarioOf(
        MadeFabric(
            {.hosts = 8, .rails = 2, .spines = 0, .more_keys = "expect: {firmware: '*'}\n" + keys}),
        faults, profile);
    if (profile == "handover") scenario.request.set_duration_seconds(60);
    return scenario;
  }

  // No host can use GPU memory, so a stage that tried would not pass.
  static sim::Scenario WithoutGpuDirect(const std::string& profile,
                                        const std::function<void(HostId, v1::HostFacts&)>& bend) {
    std::string faults;
    for (int host = 1; host <= 8; ++host) {
      faults += host == 1 ? "" : ", ";
      faults += "{part: \"host:gpu00" + std::to_string(host) + "\", fault: no_gpudirect}";
    }
    return Bending(Plan(profile, faults), bend);
  }

  static sim::Scenario Bending(sim::Scenario scenario,
                               const std::function<void(HostId, v1::HostFacts&)>& bend) {
    scenario.on_answer = [bend](HostId host, v1::AgentMessage& message) {
      if (message.has_surveyed()) bend(host, *message.mutable_surveyed()->mutable_host());
      if (message.has_reread()) bend(host, *message.mutable_reread()->mutable_host());
    };
    return scenario;
  }

  static void ExpectPassWithNote(const v1::Report& report, const std::string& cause) {
    EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
    EXPECT_THAT(report.notes(), testing::Contains(testing::AllOf(
                                    testing::StartsWith("GPU memory was not tried on 16 ports"),
                                    testing::HasSubstr(cause))));
    EXPECT_FALSE(report.ports(0).has_gpu_send_gbps());
  }

  // Runs the scenario with the stages of the release before, stores it as that did, and retests.
  static v1::Report RetestOfOldRun(sim::Scenario scenario, const std::string& old_verdict) {
    constexpr int kGpuStage = 7;
    v1::Profile old = FindProfile(scenario.built, scenario.request.profile()).value();
    old.mutable_stages(kGpuStage)->clear_gpu_hosts();
    if (old.name() == "acceptance") old.mutable_stages()->RemoveLast();
    *scenario.built.add_profiles() = old;
    sim::Result first = sim::Simulate(scenario).value();
    EXPECT_EQ(first.report.verdict(), old_verdict);
    v1::RunRecord record = first.store->LoadRecord(first.run).value();
    record.mutable_fabric()->clear_profiles();
    first.report.clear_judge();
    EXPECT_TRUE(first.store->SaveRecord(first.run, record).ok());
    EXPECT_TRUE(first.store->SaveReport(first.run, first.report).ok());

    scenario.built.clear_profiles();
    scenario.store = first.store;
    scenario.request.clear_profile();
    scenario.request.set_retest_of("latest");
    ++scenario.seed;
    return ReportOf(scenario);
  }

  static constexpr char kNoGpuDirect[] = R"({part: "host:gpu003", fault: no_gpudirect})";
};

TEST_F(GpuStageTest, AcceptanceMeasuresEveryPortFromItsGpu) {
  const v1::Report report = ReportOf(Plan("acceptance"));
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  for (const v1::PortSummary& port : report.ports()) EXPECT_GT(port.gpu_send_gbps(), 370);
  EXPECT_THAT(report.notes(), testing::Not(testing::Contains(testing::HasSubstr("GPU memory"))));
}

TEST_F(GpuStageTest, WaitsForGpusThatTakeAMinuteToStart) {
  sim::Scenario scenario = Plan("acceptance");
  const double usual = ReportOf(scenario).duration_seconds();
  scenario.server.gpu_start_seconds = 60;
  const v1::Report report = ReportOf(scenario);
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  EXPECT_NEAR(report.duration_seconds(), usual + 60, 2);
}

TEST_F(GpuStageTest, AcceptanceFindsAGpuThatReachesAThirdOfTheRate) {
  const v1::Report report =
      ReportOf(Plan("acceptance", R"({part: "port:gpu003/0", fault: slow_gpu, factor: 0.33})"));
  EXPECT_THAT(Findings(report), testing::ElementsAre("gpu_path host:gpu003"))
      << SummaryText(report);
}

TEST_F(GpuStageTest, HostsWithoutGpusPassAndOweARetestNothing) {
  for (const char* profile : {"acceptance", "handover"}) {
    const v1::Report report =
        ReportOf(WithoutGpuDirect(profile, [](HostId, v1::HostFacts& host) { host.clear_gpus(); }));
    ExpectPassWithNote(report, "there are no GPUs");
    EXPECT_THAT(report.ports(0).proof().stages(), testing::Contains(8U));
  }
}

TEST_F(GpuStageTest, TheRetestOfAnOldAcceptanceSaysThatItHadNone) {
  const v1::Report report = RetestOfOldRun(
      Plan("acceptance", R"({part: "port:gpu003/0", fault: slow_gpu, factor: 0.33})"), "pass");
  EXPECT_THAT(report.notes(), testing::Contains(testing::StartsWith("GPU memory was not tried,")));
}

TEST_F(GpuStageTest, HostsWithoutGpusPassTheRetestOfAnOldHandover) {
  const v1::Report report = RetestOfOldRun(
      WithoutGpuDirect("handover", [](HostId, v1::HostFacts& host) { host.clear_gpus(); }),
      "incomplete");
  ExpectPassWithNote(report, "there are no GPUs");
}

TEST_F(GpuStageTest, DgxSparkPassesWithoutGpuDirect) {
  for (const char* profile : {"acceptance", "handover"}) {
    ExpectPassWithNote(ReportOf(WithoutGpuDirect(profile,
                                                 [](HostId, v1::HostFacts& host) {
                                                   for (v1::Gpu& gpu : *host.mutable_gpus())
                                                     gpu.set_device_id(0x2e12);
                                                 })),
                       "has no GPUDirect");
  }
}

TEST_F(GpuStageTest, SkippingGpuDirectLeavesItOutOfAcceptance) {
  ExpectPassWithNote(ReportOf(Plan("acceptance", kNoGpuDirect, "skip_checks: [gpu.direct]")),
                     "skip_checks");
}

TEST_F(GpuStageTest, AFailedCheckStaysTheOnlyFinding) {
  const v1::Report report = ReportOf(Plan("acceptance", kNoGpuDirect));
  EXPECT_THAT(Findings(report), testing::ElementsAre("no_gpudirect host:gpu003"));
  EXPECT_THAT(report.notes(), testing::Contains(testing::HasSubstr("gpu003: `gpu.direct` fails")));
  EXPECT_GT(report.ports(0).gpu_send_gbps(), 370);
}

// As in a container that lacks the GPU's libraries.
TEST_F(GpuStageTest, AHostThatCannotSetItUpIsIncompleteInAcceptanceAndFailsHandover) {
  const auto looks_able = [](HostId, v1::HostFacts& host) {
    if (host.gpu_direct().empty()) host.add_gpu_direct("dma-buf");
  };
  const v1::Report tried = ReportOf(Bending(Plan("acceptance", kNoGpuDirect), looks_able));
  EXPECT_EQ(tried.verdict(), "incomplete") << SummaryText(tried);
  EXPECT_THAT(Findings(tried, "warn"), testing::Contains("gpudirect_unavailable host:gpu003"));
  EXPECT_THAT(Findings(ReportOf(Bending(Plan("handover", kNoGpuDirect), looks_able))),
              testing::ElementsAre("gpudirect_unavailable host:gpu003"));
}

}  // namespace
}  // namespace railcheck
