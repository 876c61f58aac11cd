// The waivers in force, and how bad a fault they cover.

#include "controller/results/waivers.h"

#include "controller/config/waivers_file.h"
#include "controller/model/measures.h"
#include "controller/store/run_chain.h"
#include "tests/controller/ops/pods.h"

namespace railcheck {

namespace {

constexpr char kWaivedPort[] = "port:gpu002/0";
constexpr char kDrainsUnlessWaived[] = "drain_command: [drain, '{host}']\n";

std::string WaivedPortAt(double share) {
  return FaultOn(kWaivedPort, absl::StrCat("slow, factor: ", share));
}

v1::RunRequest Waiving(const std::string& kind, v1::RunRequest request = RequestFor("quick")) {
  v1::Waiver& waiver = *request.mutable_waivers()->add_waivers();
  waiver.set_part(kWaivedPort);
  waiver.set_kind(kind);
  waiver.set_reason("a riser is on order");
  waiver.set_expires("2027-01-05");
  return request;
}

TEST(WaiversInForce, CoverTheFaultAsBadAsItWasAndNoWorse) {
  Cluster cluster(SmallPod(absl::StrCat(kNightly, kDrainsUnlessWaived)));
  cluster.SetFaults(WaivedPortAt(0.91));
  const v1::Report agreed = cluster.Run(Waiving("low_bandwidth"));
  ASSERT_THAT(agreed.headline(), HasSubstr("1 waived"));
  EXPECT_NEAR(agreed.waivers(0).at_worst().at("rate_share"), 0.91, 0.02);

  cluster.SetFaults(WaivedPortAt(0.9));
  for (const v1::RunRequest& request : {RequestFor("quick"), RequestFor("epilog", "gpu002")}) {
    const v1::Report report = cluster.Run(request);
    EXPECT_THAT(report.headline(), HasSubstr("1 waived")) << SummaryText(report);
    EXPECT_EQ(report.waivers_size(), 1);
    EXPECT_THAT(report.notes(), Contains(HasSubstr("that an earlier run put in force")));
  }
  // A probe cannot tell its two ports apart, and the other has no waiver.
  v1::RunRequest probe;
  probe.set_probe_src("gpu002/0");
  probe.set_probe_dst("gpu001/0");
  EXPECT_EQ(cluster.Run(probe).verdict(), "fail");
  EXPECT_EQ(cluster.Health("gpu002").status(), "warning");
  EXPECT_THAT(cluster.NextReport().headline(), HasSubstr("1 waived"));
  EXPECT_THAT(cluster.commands, IsEmpty());

  cluster.SetFaults(WaivedPortAt(0.02));
  const v1::Report worse = cluster.NextReport();
  ASSERT_EQ(worse.verdict(), "fail");
  EXPECT_NEAR(worse.findings(0).worse_than_waiver().figure(), 0.02, 0.005);
  EXPECT_THAT(
      worse.findings(0).summary(),
      testing::ContainsRegex("worse than its waiver: the rate is .*%, and 9.*% was agreed"));
  EXPECT_EQ(cluster.Health("gpu002").summary(), worse.findings(0).summary());
  EXPECT_THAT(cluster.commands, ElementsAre("drain|gpu002"));
}

TEST(WaiversInForce, CoverNoAlarmThatHasComeSince) {
  Cluster cluster(SmallPod(""));
  cluster.SetFaults(FaultOn(kWaivedPort, "high_ber"));
  ASSERT_THAT(cluster.Run(Waiving("high_ber")).headline(), HasSubstr("1 waived"));
  cluster.SetFaults(FaultOn(kWaivedPort, "dim_optic"));  // With the same bit error rate.
  const v1::Report worse = cluster.Run(Waiving("high_ber"));
  ASSERT_EQ(worse.verdict(), "fail");
  EXPECT_EQ(worse.findings(0).worse_than_waiver().measure(), "rx_dbm");
  EXPECT_EQ(cluster.Health("gpu002").status(), "critical");
}

TEST(WaiversInForce, CoverNoOtherFaultThatJoinsTheFinding) {
  const Fabric fabric(SmallPod(""));
  const auto severity = [&](const std::string& kind, const Measures& agreed, const Measures& now) {
    Waivers waivers = Waiving(kind).waivers().waivers();
    WriteMeasures(agreed, *waivers[0].mutable_at_worst());
    ReportFindings findings;
    v1::ReportFinding& finding = *findings.Add();
    finding.set_kind(kind);
    finding.set_severity("fail");
    finding.add_suspects(kWaivedPort);
    WriteMeasures(now, *finding.mutable_measures());
    BindWaivers(fabric, findings, waivers, waivers);
    ApplyWaivers(fabric, waivers, finding);
    return finding.severity();
  };
  const Measures::value_type slow = {Quantity::kRateShare, 0.91};
  const Measures::value_type lossy = {Quantity::kLossShare, 0.001};
  EXPECT_EQ(severity("low_bandwidth", {slow}, {slow}), "warn");
  EXPECT_EQ(severity("low_bandwidth", {slow}, {slow, {Quantity::kPcieErrors, 1}}), "fail");
  EXPECT_EQ(severity("low_bandwidth", {slow}, {slow, {Quantity::kLinkDrops, 1}}), "fail");
  EXPECT_EQ(severity("packet_loss", {lossy}, {lossy, {Quantity::kLinkErrors, 1}}), "warn");
  EXPECT_EQ(severity("packet_loss", {lossy}, {lossy, {Quantity::kRawBer, 8e-5}}), "fail");
  EXPECT_EQ(severity("link_down", {}, {}), "warn");
  EXPECT_EQ(severity("link_down", {{Quantity::kLinkSpeed, 200}}, {}), "fail");
}

TEST(WaiversInForce, KeepTheirFiguresUntilAFileStatesOthers) {
  Cluster cluster(SmallPod(""));
  cluster.SetFaults(WaivedPortAt(0.91));
  cluster.Run(Waiving("low_bandwidth"));
  cluster.SetFaults(WaivedPortAt(0.5));
  v1::RunRequest again = Waiving("low_bandwidth");
  EXPECT_EQ(cluster.Run(again).verdict(), "fail");
  cluster.Restart();
  v1::Waiver& waiver = *again.mutable_waivers()->mutable_waivers(0);
  waiver.set_expires("2027-06-30");
  EXPECT_EQ(cluster.Run(again).verdict(), "fail");

  v1::RunRequest without = RequestFor("quick");
  without.mutable_waivers();
  EXPECT_THAT(cluster.Run(without).waivers(), IsEmpty());
  EXPECT_EQ(cluster.Run(again).verdict(), "fail");

  (*waiver.mutable_at_worst())["rate_share"] = 0.5;
  EXPECT_THAT(cluster.Run(again).headline(), HasSubstr("1 waived"));
  EXPECT_EQ(cluster.Health("gpu002").status(), "warning");
}

TEST(WaiversInForce, AreBoundByTheFindingThatWasOpenOrRetested) {
  for (const bool retests : {false, true}) {
    Cluster cluster(SmallPod(""));
    cluster.SetFaults(WaivedPortAt(0.91));
    v1::RunRequest retest;
    retest.set_retest_of(cluster.Run(RequestFor("quick")).run());
    cluster.SetFaults(WaivedPortAt(0.5));
    const v1::Report report =
        cluster.Run(Waiving("low_bandwidth", retests ? retest : RequestFor("quick")));
    ASSERT_EQ(report.verdict(), "fail");
    EXPECT_NEAR(report.findings(0).worse_than_waiver().agreed(), 0.91, 0.02);
  }
}

TEST(WaiversInForce, ActOnOpenFindingsWhenTheyAreGivenAndWhenTheyExpire) {
  Cluster cluster(SmallPod(""));
  cluster.SetFaults(WaivedPortAt(0.5));
  cluster.Run(RequestFor("quick"));
  v1::RunRequest elsewhere = RequestFor("quick", "gpu[005-008]");
  cluster.Run(Waiving("low_bandwidth", elsewhere));
  EXPECT_EQ(cluster.Health("gpu002").status(), "warning");
  elsewhere.mutable_waivers();  // A file withdraws nothing on hosts that its run does not test.
  cluster.Run(elsewhere);
  cluster.Pass(absl::Hours(47));
  EXPECT_THAT(cluster.Open(), ElementsAre("warn low_bandwidth port:gpu002/0"));
  cluster.Pass(absl::Hours(1) + absl::Minutes(1));
  EXPECT_THAT(cluster.Open(), ElementsAre("fail low_bandwidth port:gpu002/0"));
  EXPECT_EQ(cluster.Health("gpu002").status(), "critical");
}

TEST(WaiversInForce, ThatMatchedNothingInTheirRunCoverNoLaterFaultUntilGivenAgain) {
  Cluster cluster(SmallPod(kNightly));
  cluster.Run(Waiving("low_bandwidth"));
  cluster.SetFaults(WaivedPortAt(0.5));
  const v1::Report sweep = cluster.NextReport();
  v1::RunRequest retest;
  retest.set_retest_of(cluster.Run(RequestFor("quick")).run());
  for (const v1::Report& report : {sweep, cluster.Run(retest)}) {
    ASSERT_EQ(report.verdict(), "fail");
    EXPECT_THAT(report.findings(0).summary(), HasSubstr("no figure was agreed"));
  }
  EXPECT_EQ(cluster.Health("gpu002").status(), "critical");
  EXPECT_THAT(cluster.Run(Waiving("low_bandwidth")).headline(), HasSubstr("1 waived"));
}

TEST(WaiversInForce, TakeNoFirstFigureFromTheWatch) {
  Cluster cluster(SmallPod("watch: true"));
  cluster.Run(Waiving("packet_loss"));
  cluster.SetFaults(FaultOn(kWaivedPort, "loss, rate: 0.05"));
  cluster.Pass(absl::Minutes(3));
  EXPECT_EQ(cluster.Health("gpu002").status(), "critical");
  EXPECT_THAT(cluster.Health("gpu002").summary(), HasSubstr("no figure was agreed"));
}

TEST(WaiversInForce, HoldForTheWatchUntilTheLossGrows) {
  Cluster cluster(SmallPod(absl::StrCat("watch: true\n", kDrainsUnlessWaived)));
  v1::RunRequest request = Waiving("packet_loss");
  (*request.mutable_waivers()->mutable_waivers(0)->mutable_at_worst())["loss_share"] = 0.02;
  cluster.Run(request);
  cluster.SetFaults(FaultOn(kWaivedPort, "loss, rate: 0.01"));
  cluster.Pass(absl::Minutes(10));
  cluster.Restart();
  cluster.Pass(absl::Minutes(5));
  EXPECT_THAT(cluster.Open(), ElementsAre("warn packet_loss port:gpu002/0"));
  EXPECT_THAT(cluster.commands, IsEmpty());
  cluster.SetFaults(FaultOn(kWaivedPort, "loss, rate: 0.2"));
  cluster.Pass(absl::Minutes(10));
  EXPECT_THAT(cluster.Open(), Contains("fail packet_loss port:gpu002/0"));
  EXPECT_THAT(cluster.commands, Contains("drain|gpu002"));
}

TEST(WaiversInForce, HoldForTheWatchsReadingsUntilTheyGetWorse) {
  Cluster cluster(SmallPod("watch: true"));
  cluster.SetFaults(FaultOn(kWaivedPort, "hot_optic"));
  ASSERT_THAT(cluster.Run(Waiving("optic_temperature")).headline(), HasSubstr("1 waived"));
  cluster.Pass(absl::Minutes(3));
  EXPECT_THAT(cluster.Open(),
              testing::AllOf(testing::SizeIs(2), Each("warn optic_temperature port:gpu002/0")));
  cluster.on_answer = [&](HostId host, v1::AgentMessage& message) {
    if (!message.watch().has_reading() || host != cluster.fabric.FindHost("gpu002")) return;
    v1::Surveyed::Rail& rail = *message.mutable_watch()->mutable_reading()->mutable_rails(0);
    v1::Module& module = *rail.mutable_facts()->mutable_wires(0)->mutable_module();
    module.set_temperature_c(module.temperature_c() + 10);
  };
  cluster.Pass(absl::Minutes(2));
  EXPECT_EQ(cluster.Health("gpu002").status(), "critical");
  EXPECT_THAT(cluster.Health("gpu002").summary(),
              HasSubstr("worse than its waiver: the temperature is"));
}

TEST(WaiversInForce, OfABaselineWithoutMeasuresAreBoundByItsPortsFigures) {
  Cluster earlier(SmallPod(""));
  earlier.SetFaults(WaivedPortAt(0.91));
  StoredRun run = LoadRun(*earlier.store, earlier.Run(Waiving("low_bandwidth")).run()).value();
  run.report.set_run("of-the-release");
  run.report.mutable_waivers(0)->clear_at_worst();
  run.report.mutable_findings(0)->clear_measures();
  run.report.mutable_findings(0)->mutable_waiver()->clear_at_worst();

  Cluster cluster(SmallPod(""));
  const RunNumber number = cluster.store->AddRun(run.report).value();
  ASSERT_TRUE(cluster.store->SaveRecord(number, run.record).ok());
  ASSERT_TRUE(cluster.store->SetBaseline(number).ok());
  cluster.SetFaults(WaivedPortAt(0.5));
  const v1::Report worse = cluster.Run(RequestFor("quick"));
  ASSERT_EQ(worse.verdict(), "fail");
  EXPECT_NEAR(worse.findings(0).worse_than_waiver().agreed(), 0.91, 0.02);
  cluster.SetFaults(WaivedPortAt(0.91));
  EXPECT_THAT(cluster.Run(RequestFor("quick")).headline(), HasSubstr("1 waived"));
}

TEST(WaiversInForce, EveryFaultWithDegreesHasItsMeasure) {
  for (const auto& [fault, measure] :
       std::vector<std::pair<std::string, std::string>>{{"loss, rate: 0.001", "loss_share"},
                                                        {"delay, time: 200us", "write_latency_us"},
                                                        {"narrow_pcie", "pcie_gbps"},
                                                        {"high_ber", "raw_ber"},
                                                        {"dim_optic", "rx_dbm"},
                                                        {"hot_optic", "temperature_c"},
                                                        {"flap", "link_drops_per_hour"}}) {
    SCOPED_TRACE(fault);
    Cluster cluster(SmallPod(""));
    cluster.SetFaults(FaultOn(kWaivedPort, fault));
    const v1::Report report = cluster.Run(RequestFor("quick"));
    ASSERT_EQ(report.verdict(), "fail");
    EXPECT_TRUE(report.findings(0).measures().contains(measure)) << SummaryText(report);
  }
}

TEST(WaiversInForce, AFileMayStateTheFigures) {
  const TempFolder folder;
  const auto load = [&](const std::string& figures) {
    return LoadWaiversFile(folder.Write(
        "w.yaml", "- {part: 'port:a/0', kind: x, reason: y, expires: 2027-01-31, at_worst: {" +
                      figures + "}}"));
  };
  const Measures figures = MeasuresIn(load("rate_share: 50%, rx_dbm: -12.5")->at(0).at_worst());
  EXPECT_EQ(figures, (Measures{{Quantity::kRateShare, 0.5}, {Quantity::kRxLight, -12.5}}));
  EXPECT_THAT(load("rate_shar: 0.5").status().ToString(), HasSubstr("rate_share"));
  EXPECT_THAT(load("rate_share: 50").status().ToString(), HasSubstr("w.yaml:1:"));
}

}  // namespace

}  // namespace railcheck
