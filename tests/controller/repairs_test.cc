// The repair list and the inventory, and how they stand to earlier runs.

#include "controller/report/repairs.h"

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "controller/report/details.h"
#include "controller/report/documents.h"
#include "controller/report/port_inventory.h"
#include "controller/results/pair_causes.h"
#include "tests/controller/site.h"

namespace railcheck {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

v1::ReportDetails LatestDetails(Site& site) { return BuildDetails(*site.store, "latest").value(); }

// "port:gpu020/1 failed lasting 0".
std::vector<std::string> RepairRows(Site& site) {
  const v1::ReportDetails details = LatestDetails(site);
  std::vector<std::string> rows;
  for (const v1::Repair& repair : details.repairs())
    rows.push_back(
        absl::StrCat(repair.part(), " ", repair.status(), " ", repair.age(), " ", repair.since()));
  return rows;
}

TEST(RepairList, GivesAFaultTheSameIdInEveryRunAndRelease) {
  Site site;
  site.Run("quick", kSlowPort);
  EXPECT_EQ(LatestDetails(site).repairs(0).id(), "F-EECC71D7");
  site.Run("acceptance", absl::StrCat(R"({part: "port:gpu001/0", fault: down},)", kSlowPort));
  EXPECT_EQ(LatestDetails(site).repairs(1).id(), "F-EECC71D7");
}

TEST(RepairList, HasTheLabelTheUnitsDeadHostsAndWaivedParts) {
  Site site;
  site.spec =
      FabricFrom("hosts: gpu[1-5]\nrails: [mlx5_0]\nlink_speed: 400G",
                 "a_node,a_port,a_rack,a_unit,z_node,z_port,z_unit,label,length\n"
                 "gpu1,mlx5_0,R1,4,leaf,p1,40,=C1,3 m\ngpu2,mlx5_0,R2,12,leaf,p2,,C2,\n"
                 "gpu3,mlx5_0,,,leaf,p3,,,\ngpu4,mlx5_0,,,leaf,p4,,,\ngpu5,mlx5_0,,,leaf,p5,,,\n");
  sim::Scenario scenario = site.Plan(
      "quick",
      R"({part: "port:gpu1/0", fault: slow, factor: 0.5}, {part: "host:gpu2", fault: down})");
  AddWaiver(scenario, "port:gpu1/0", "low_bandwidth");
  const v1::Report report = RunOf(scenario);
  const std::vector<std::string> lines =
      absl::StrSplit(RepairsCsv(report, LatestDetails(site)), '\n', absl::SkipEmpty());
  EXPECT_THAT(lines,
              ElementsAre(HasSubstr(",id,status,label,length,rack_unit,z_rack_unit,"),
                          ContainsRegex("^R1,port:gpu1/0,.*,F-[0-9A-F]{8},waived,'=C1,3 "
                                        "m,4,40,,[-0-9T:]+Z,until 2999-01-01: on order$"),
                          ContainsRegex("^R2,host:gpu2,gpu2,.*,agent_absent,.*,not_tested,,,12,")));
}

TEST(RepairList, KnowsEachPartsAgeWithinOneFinding) {
  const auto old = [](const std::string& host) {
    return absl::StrCat(R"({part: "port:)", host, R"(/0", fault: old_firmware},)");
  };
  Site site;
  site.Run("quick", old("gpu001") + old("gpu002") + kSlowPort);
  site.Retest(old("gpu001") + old("gpu003"));
  EXPECT_THAT(RepairRows(site),
              ElementsAre("port:gpu001/0 failed lasting 0", "port:gpu003/0 failed new 1"));
  const v1::ReportDetails details = LatestDetails(site);
  ASSERT_EQ(details.ended_size(), 2);
  EXPECT_THAT(details.ended(0).finding().suspects(), ElementsAre("port:gpu002/0"));
  EXPECT_THAT(details.ended(0).finding().summary(), StartsWith("gpu002/0: "));
  site.Retest(old("gpu001") + old("gpu002") + old("gpu003"));
  EXPECT_THAT(RepairRows(site),
              ElementsAre("port:gpu001/0 failed lasting 0", "port:gpu002/0 failed came_back 2",
                          "port:gpu003/0 failed lasting 1"));
}

TEST(RepairList, DoesNotSayThatAFaultCameBackAfterItsHostWasAway) {
  const std::string one = R"({part: "port:gpu001/0", fault: old_firmware},)";
  const std::string both = one + R"({part: "port:gpu002/0", fault: old_firmware})";
  Site site;
  site.Run("quick", both);
  site.Retest(one + R"({part: "host:gpu002", fault: down})");
  EXPECT_THAT(LatestDetails(site).ended(), IsEmpty());
  site.Retest(both);
  EXPECT_THAT(RepairRows(site),
              ElementsAre("port:gpu001/0 failed lasting 0", "port:gpu002/0 failed lasting 0"));
}

TEST(RepairList, TellsALeafsUplinksFromItsPorts) {
  const auto run = [](const char* part) {
    StoredRun stored;
    stored.record.mutable_fabric();
    v1::ReportFinding& finding = *stored.report.add_findings();
    finding.set_severity("fail");
    finding.set_kind("low_bandwidth");
    finding.add_suspects(part);
    return stored;
  };
  const Fabric fabric(MadeFabric(Pod()));
  const auto age = [&](const char* first, const char* then) -> std::string {
    return FaultHistory(fabric, {run(first), run(then)}).AgeOf("low_bandwidth", then).word;
  };
  EXPECT_EQ(age("switch:leaf001", "port:gpu001/0"), "new");
  EXPECT_EQ(age("switch:leaf001", "uplink:leaf001/swp17"), "lasting");
  EXPECT_EQ(age("uplink:leaf001/swp17", "switch:leaf001"), "lasting");
  EXPECT_EQ(age("port:gpu001/0", "host:gpu001"), "lasting");
}

TEST(RepairList, DoesNotCallAFaultFixedThatCameBack) {
  const std::string old = R"({part: "port:gpu001/0", fault: old_firmware})";
  Site site;
  site.Run("quick", old);
  site.Retest();
  EXPECT_EQ(LatestDetails(site).ended_size(), 1);
  site.Retest(old);
  EXPECT_THAT(LatestDetails(site).ended(), IsEmpty());
}

TEST(Findings, NameTheFarEndThatLldpSawWhereThereIsNoSheet) {
  Site site({.hosts = 4, .rails = 1, .hosts_per_leaf = 4, .spines = 0});
  sim::Scenario scenario =
      site.Plan("quick", R"({part: "port:gpu002/0", fault: slow, factor: 0.5})");
  scenario.told = scenario.built;
  scenario.told->clear_cables();
  EXPECT_THAT(RunOf(scenario).findings(0).evidence(),
              Contains("cable: gpu002 mlx5_0 <-> leaf001 swp2 (by LLDP)"));
  EXPECT_EQ(LatestDetails(site).repairs(0).z_end(), "leaf001 swp2");
}

TEST(PortInventory, HasEachPortsFirmwareSerialAndLightAfterTheRepair) {
  Site site;
  site.Run("quick", R"({part: "port:gpu001/0", fault: dim_optic})");
  const v1::ReportDetails before = LatestDetails(site);
  sim::Scenario scenario = site.PlanRetest(R"({part: "host:gpu002", fault: down})");
  SetSerial(scenario, 0, "NEW1");
  const v1::Report report = RunOf(scenario);
  const v1::ReportDetails after = LatestDetails(site);
  ASSERT_EQ(after.inventory_size(), 128);
  EXPECT_GT(after.inventory(0).rx_dbm(), before.inventory(0).rx_dbm() + 3);
  EXPECT_EQ(after.inventory(2).run(), report.retest_of());
  for (const v1::InventoryEntry& entry : after.inventory())
    EXPECT_TRUE(entry.has_rx_dbm() && !entry.serial().empty() && entry.firmware() == "28.39.1002")
        << entry.DebugString();
  EXPECT_THAT(InventoryCsv(report, before),
              ContainsRegex("\nport:gpu001/0,fail,gpu001 mlx5_0,[^\n]*,SIM[0-9]+,-[0-9.]+,"));
  EXPECT_THAT(Documents().back().write(report, after), HasSubstr(R"("serial": "NEW1")"));
}

TEST(Waivers, MarkACheckOnlyIfAllItsFindingsAreWaived) {
  const std::string old = R"({part: "port:gpu001/0", fault: old_firmware})";
  Site site;
  sim::Scenario scenario = site.Plan("quick", old + R"(, {part: "port:gpu002/0", fault: no_ecn})");
  AddWaiver(scenario, "port:gpu001/0", "firmware");
  EXPECT_THAT(SummaryText(RunOf(scenario)),
              AllOf(HasSubstr("fail (qos)"), HasSubstr("waived (firmware)")));
  scenario = site.Plan("quick", old + R"(, {part: "port:gpu002/0", fault: old_firmware})");
  AddWaiver(scenario, "port:gpu001/0", "firmware");
  EXPECT_THAT(SummaryText(RunOf(scenario)),
              AllOf(HasSubstr("fail (firmware)"), Not(HasSubstr("waived (firmware)"))));
}

TEST(PairCauses, BlameOnlyFaultsThatThePairCanHaveCrossed) {
  const Fabric fabric(MadeFabric(Pod()));
  v1::Report report;
  const auto add = [](v1::ReportFinding* finding, const char* kind, const char* part) {
    finding->set_severity("fail");
    finding->set_kind(kind);
    finding->add_suspects(part);
  };
  add(report.add_findings(), "firmware", "port:gpu002/0");
  add(report.add_findings(), "packet_loss", "uplink:leaf001/swp17");
  add(report.add_earlier_runs()->add_fixed(), "low_bandwidth", "port:gpu003/0");
  add(report.add_findings(), "pcie_link", "port:gpu005/0");
  report.mutable_findings(2)->add_checks("pcie.link");
  const PairCauses causes(fabric, report);
  const auto state = [&](HostId src, HostId dst, int run) {
    return causes.Of(fabric.FindPort(src - 1, 0), fabric.FindPort(dst - 1, 0), run).state;
  };
  EXPECT_EQ(state(1, 2, 0), PairCauses::State::kUnexplained);
  EXPECT_EQ(state(20, 40, 0), PairCauses::State::kUnexplained);
  EXPECT_EQ(state(20, 1, 0), PairCauses::State::kFailing);
  EXPECT_EQ(state(5, 6, 0), PairCauses::State::kFailing);
  EXPECT_EQ(state(3, 20, 0), PairCauses::State::kFixed);
  EXPECT_EQ(state(3, 4, 1), PairCauses::State::kUnexplained);
}

}  // namespace

}  // namespace railcheck
