// Open findings and health.

#include "controller/ops/open_findings.h"
#include "controller/results/comparison.h"
#include "controller/store/run_chain.h"
#include "tests/controller/ops/pods.h"

namespace railcheck {

namespace {

TEST(Health, KeepsAFindingUntilItsPartIsTestedAgain) {
  Cluster cluster(SmallPod(kNightly));
  EXPECT_EQ(cluster.Health("gpu001").status(), "unknown");
  cluster.SetFaults(SlowAt("port:gpu002/0") + SlowAt("uplink:leaf001/swp5") +
                    FaultOn("host:gpu009", "low_memlock"));
  cluster.NextReport();
  EXPECT_EQ(cluster.Health("gpu001").status(), "ok");
  EXPECT_EQ(cluster.Health("gpu009").status(), "warning");
  EXPECT_THAT(cluster.Health("gpu002").summary(), HasSubstr("gpu002/0 is slow"));

  cluster.SetFaults(JobOn("gpu002"));
  cluster.NextReport();
  cluster.Restart();
  EXPECT_THAT(cluster.Open(), ElementsAre("fail low_bandwidth port:gpu002/0",
                                          "fail low_bandwidth uplink:leaf001/swp5"));
  EXPECT_EQ(cluster.Health("gpu002").status(), "critical");

  cluster.SetFaults("");
  cluster.Run(RequestFor("epilog", "gpu002"));
  EXPECT_THAT(cluster.Open(), ElementsAre("fail low_bandwidth uplink:leaf001/swp5"));
  EXPECT_EQ(cluster.Health("gpu002").status(), "ok");
  cluster.NextReport();
  EXPECT_THAT(cluster.Open(), IsEmpty());
}

TEST(Health, KeepsAFaultOfOneOfTwoPortsThatALaterRunOnlyWarnsOf) {
  Cluster cluster(SmallPod(kNightly));
  const std::string slow = SlowAt("port:gpu001/0");
  cluster.SetFaults(slow + JobOn("gpu003") + JobOn("gpu004"));
  cluster.Run(RequestFor("epilog", "gpu[001-002]"));
  ASSERT_THAT(cluster.Open(),
              ElementsAre("fail low_bandwidth port:gpu001/0", "fail low_bandwidth port:gpu002/0"));
  cluster.SetFaults(slow + JobOn("gpu002"));
  const v1::Report later = cluster.Run(RequestFor("epilog", "gpu[003-004]"));
  ASSERT_THAT(SummaryText(later), HasSubstr("a borrowed partner"));
  EXPECT_THAT(cluster.Open(), Contains("fail low_bandwidth port:gpu001/0"));
}

TEST(Health, IsCriticalSoonAfterAnEpilogCheckOfABadHostBegins) {
  for (const bool counts_loss : {true, false}) {
    for (const char* fault : {"slow, factor: 0.5", "loss, rate: 0.01", "blackhole", "down"}) {
      SCOPED_TRACE(absl::StrCat(fault, counts_loss ? "" : ", on NICs that count no loss"));
      Cluster cluster(SmallPod(""));
      cluster.on_answer = [&](HostId, v1::AgentMessage& message) {
        if (counts_loss || !message.has_surveyed()) return;
        for (v1::Surveyed::Rail& rail : *message.mutable_surveyed()->mutable_rails()) {
          if (rail.has_facts()) rail.mutable_facts()->mutable_traits()->set_counts_no_loss(true);
        }
      };
      cluster.SetFaults(FaultOn("port:gpu002/0", fault));
      // Without counters, the good port needs 10 s of numbered packets.
      EXPECT_LT(cluster.Run(RequestFor("epilog", "gpu002")).duration_seconds(),
                counts_loss ? 20 : 30);
      EXPECT_EQ(cluster.Health("gpu002").status(), "critical");
    }
  }
}

TEST(Health, IsCriticalBehindALeafThatARunFoundDeadUnlessThatIsHeld) {
  Cluster cluster(SmallPod(""));
  cluster.SetFaults(FaultOn("switch:leaf002", "down"));
  cluster.Run(RequestFor("quick"));
  EXPECT_EQ(cluster.Health("gpu005").status(), "critical");
  HoldFor(cluster, "switch:leaf002", absl::Hours(4));
  EXPECT_EQ(cluster.Health("gpu005").status(), "warning");
  EXPECT_THAT(cluster.Open(), IsEmpty());
  cluster.Pass(absl::Hours(4) + absl::Seconds(2));
  EXPECT_EQ(cluster.Health("gpu005").status(), "critical");
}

TEST(OpenFindings, ACheckThatARunLeavesOutClearsNothingUnlessTheFabricFileTurnsItOff) {
  Cluster cluster(SmallPod(""));
  cluster.SetFaults(FaultOn("port:gpu002/0", "flap"));
  cluster.Run(RequestFor("quick"));
  const std::vector<std::string> open = cluster.Open();
  ASSERT_THAT(open, ElementsAre(HasSubstr("port:gpu002/0")));
  cluster.SetFaults("");
  v1::Report report;
  for (const char* hosts : {"", "gpu[005-012]"}) {
    v1::RunRequest failover = RequestFor("failover", hosts);
    failover.set_duration_seconds(5);
    report = cluster.Run(failover);
    EXPECT_THAT(cluster.Open(), Contains(open[0]));
  }
  v1::OpenFindings findings = cluster.fabric_health->findings;
  report.clear_findings();
  EnterRun(Fabric(SmallPod("skip_checks: [link.flaps]")), report, absl::UnixEpoch(), findings);
  for (const v1::OpenFinding& left : findings.findings()) EXPECT_NE(left.part(), "port:gpu002/0");
}

TEST(OpenFindings, OnlyARunThatCoversAllOfAPartClearsIt) {
  Cluster cluster(SmallPod("exclude: [{hosts: 'gpu[009-012]', reason: away}]"));
  v1::OpenFindings open;
  for (const char* part : {"host:gpu002", "rail:0", "switch:leaf001", "switch:spine01"}) {
    v1::OpenFinding& entry = *open.add_findings();
    entry.set_source(kFromRun);
    entry.set_part(part);
    entry.mutable_finding()->set_severity("fail");
    entry.mutable_finding()->set_kind("low_bandwidth");
    entry.mutable_finding()->add_suspects(part);
  }
  v1::RunRequest some = RequestFor("quick", "gpu[001-003,005-008]");
  some.set_rails("0");
  EnterRun(cluster.fabric, cluster.Run(some), absl::UnixEpoch(), open);
  EXPECT_EQ(open.findings_size(), 4);
  EnterRun(cluster.fabric, cluster.Run(RequestFor("quick")), absl::UnixEpoch(), open);
  EXPECT_THAT(open.findings(), IsEmpty());
}

TEST(OpenFindings, OneGoodHostDoesNotFixARailAndARetestDoes) {
  Cluster cluster(SmallPod(""));
  cluster.SetFaults(SlowAt("rail:0"));
  const v1::Report bad = cluster.Run(RequestFor("quick", "gpu[001-008]"));
  ASSERT_THAT(cluster.Open(), ElementsAre("fail low_bandwidth rail:0"));
  cluster.SetFaults("");
  const v1::Report one = cluster.Run(RequestFor("epilog", "gpu001"));
  EXPECT_THAT(cluster.Open(), ElementsAre("fail low_bandwidth rail:0"));
  EXPECT_THAT(CompareRuns(*cluster.store, bad.run(), one.run())->fixed_findings(), IsEmpty());
  v1::RunRequest retest;
  retest.set_retest_of(bad.run());
  cluster.Run(retest);
  EXPECT_THAT(cluster.Open(), IsEmpty());
}

}  // namespace

}  // namespace railcheck
