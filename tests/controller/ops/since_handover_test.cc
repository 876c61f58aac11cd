// `optics`, and `diff` without a run, on a cluster in use.

#include <set>

#include "controller/ops/optics_ranking.h"
#include "controller/report/history.h"
#include "controller/report/optics_text.h"
#include "controller/store/run_chain.h"
#include "tests/controller/ops/pods.h"

namespace railcheck {

namespace {

void HandOver(Cluster& cluster) {
  const v1::Report report = cluster.Run(RequestFor("quick"));
  ASSERT_TRUE(cluster.store->SetBaseline(cluster.store->FindRun(report.run()).value()).ok());
}

// Changes the module of that host's first port, in what runs read.
void AlterModule(Cluster& cluster, HostId at, const std::function<void(v1::WireFacts&)>& change) {
  cluster.on_answer = [at, change, earlier = cluster.on_answer](HostId host,
                                                                v1::AgentMessage& answer) {
    if (earlier) earlier(host, answer);
    if (host == at && answer.has_surveyed())
      change(*answer.mutable_surveyed()->mutable_rails(0)->mutable_facts()->mutable_wires(0));
  };
}

void DimBy4Db(v1::WireFacts& wire) {
  v1::Module::Lane& lane = *wire.mutable_module()->mutable_lanes(1);
  lane.set_rx_dbm(lane.rx_dbm() - 4);
}

std::vector<std::string> FaultsListed(
    const google::protobuf::RepeatedPtrField<v1::ReportFinding>& findings) {
  v1::Report report;
  *report.mutable_findings() = findings;
  return Findings(report);
}

TEST(OpticsRanking, PutsAlarmsFirstThenDriftAndNeverCallsAnUnreadModuleGood) {
  Cluster cluster(SmallPod("watch: false\n"));
  HandOver(cluster);
  cluster.SetFaults(FaultOn("port:gpu007/1", "hot_optic"));
  AlterModule(cluster, 1, DimBy4Db);
  AlterModule(cluster, 2, [](v1::WireFacts& wire) {
    DimBy4Db(wire);
    wire.mutable_module()->set_serial("NEW-1");
  });
  AlterModule(cluster, 3, [](v1::WireFacts& wire) {
    wire.clear_module();
    v1::Unknown& unknown = *wire.add_unknowns();
    unknown.set_fact("module");
    unknown.set_reason("no permission");
  });
  cluster.Pass(absl::Minutes(1));
  const v1::Report second = cluster.Run(RequestFor("quick"));
  cluster.Run(RequestFor("quick", "gpu[009-012]"));

  const v1::OpticsList optics = RankOptics(cluster.fabric, *cluster.store, nullptr).value();
  ASSERT_EQ(optics.modules_size(), 24);
  EXPECT_EQ(optics.modules(0).part(), "port:gpu007/1");
  EXPECT_EQ(optics.modules(0).status(), "alarm");
  EXPECT_LT(optics.modules(0).temperature_margin_c(), 0);
  EXPECT_NEAR(optics.modules(0).temperature_drift_c(), 34, 0.1);
  EXPECT_EQ(optics.modules(1).part(), "port:gpu002/0");
  EXPECT_EQ(optics.modules(1).run(), second.run());
  EXPECT_NEAR(optics.modules(1).rx_drift_db(), -4, 0.02);
  EXPECT_EQ(optics.modules(2).serial(), "NEW-1");
  EXPECT_FALSE(optics.modules(2).has_rx_drift_db());
  EXPECT_EQ(optics.modules(23).status(), "unknown");
  EXPECT_FALSE(optics.modules(23).has_rx_dbm());
  EXPECT_THAT(OpticsText(optics), HasSubstr("1 in alarm, 0 with a warning, 1 unknown"));

  const Fabric no_file{v1::FabricSpec()};
  EXPECT_EQ(RankOptics(no_file, *cluster.store, nullptr).value().DebugString(),
            optics.DebugString());
}

TEST(OpticsRanking, TakesTheWatchsReadingsWithoutARun) {
  Cluster cluster(SmallPod("watch: true\n"));
  EXPECT_EQ(RankOptics(cluster.fabric, *cluster.store, nullptr).value().unread_size(), 24);
  cluster.SetFaults(FaultOn("port:gpu005/0", "dim_optic"));
  cluster.Pass(absl::Minutes(2));
  const v1::OpticsList optics =
      RankOptics(cluster.fabric, *cluster.store, cluster.view.get()).value();
  ASSERT_EQ(optics.modules_size(), 24);
  EXPECT_EQ(optics.modules(0).part(), "port:gpu005/0");
  EXPECT_EQ(optics.modules(0).run(), "");
  EXPECT_LT(optics.modules(0).rx_margin_db(), 0);
  EXPECT_EQ(optics.alarms(), 1U);
}

TEST(OpticsRanking, ListsTheModulesAtSwitches) {
  Cluster cluster(SmallPod("watch: false\nswitch_access: [{protocol: snmp}]\n"));
  cluster.SetFaults(FaultOn("uplink:leaf001/swp5", "hot_optic"));
  cluster.Run(RequestFor("quick"));
  const v1::OpticsList optics = RankOptics(cluster.fabric, *cluster.store, nullptr).value();
  ASSERT_EQ(optics.modules_size(), 4 * 24);
  EXPECT_EQ(optics.modules(0).part(), "uplink:leaf001/swp5");
  EXPECT_THAT(optics.modules(0).end(), HasSubstr("spine01 "));
  EXPECT_EQ(optics.modules(0).temperature_margin_c(), -7);
  EXPECT_FALSE(optics.modules(0).has_raw_ber());
}

TEST(HistorySinceHandover, ChecksOfOtherHostsDoNotCrowdOutARun) {
  Cluster cluster(SmallPod("watch: false\n"));
  HandOver(cluster);
  cluster.Run(RequestFor("epilog", "gpu009"));
  const v1::PartHistory history = HistoryOf(*cluster.store, "gpu001/0", 1).value();
  ASSERT_GT(history.entries_size(), 0);
  EXPECT_EQ(history.entries(0).profile(), "quick");
}

TEST(DiffSinceHandover, TakesEachPartFromTheLastRunThatTestedIt) {
  Cluster cluster(SmallPod("watch: false\nlimits: {bandwidth: 80%}\n"));
  const std::string untouched = SlowAt("port:gpu006/0");
  cluster.SetFaults(SlowAt("port:gpu001/0") + untouched);
  HandOver(cluster);
  cluster.SetFaults(untouched + SlowAt("port:gpu002/1") +
                    FaultOn("port:gpu003/0", "slow, factor: 0.88"));
  AlterModule(cluster, 3, [](v1::WireFacts& wire) { wire.mutable_module()->set_serial("NEW-1"); });
  const v1::Report night = cluster.Run(RequestFor("quick", "gpu[001-004]"));
  cluster.Run(RequestFor("quick", "gpu[009-012]"));

  const v1::RunDiff diff = CompareRuns(*cluster.store, "baseline", "").value();
  EXPECT_THAT(FaultsListed(diff.new_findings()), ElementsAre("low_bandwidth port:gpu002/1"));
  EXPECT_THAT(FaultsListed(diff.fixed_findings()), ElementsAre("low_bandwidth port:gpu001/0"));
  EXPECT_THAT(FaultsListed(diff.untested_findings()), ElementsAre("low_bandwidth port:gpu006/0"));
  std::set<std::string> worse;
  for (const v1::RunDiff::Drift& drift : diff.drifts()) worse.insert(drift.part() + drift.run());
  EXPECT_THAT(worse, Contains("port:gpu003/0" + night.run()));
  ASSERT_EQ(diff.changes_size(), 1);
  EXPECT_EQ(diff.changes(0).after(), "NEW-1");
  EXPECT_THAT(diff.notes(), ElementsAre(HasSubstr("for 8 ports")));
}

TEST(DiffSinceHandover, ListsWhatOnlyTheWatchHasFound) {
  Cluster cluster(SmallPod("watch: true\n"));
  HandOver(cluster);
  cluster.SetFaults(FaultOn("port:gpu005/0", "down"));
  cluster.Pass(absl::Minutes(2));
  EXPECT_THAT(FaultsListed(CompareRuns(*cluster.store, "baseline", "").value().new_findings()),
              Contains("link_down port:gpu005/0"));
}

}  // namespace

}  // namespace railcheck
