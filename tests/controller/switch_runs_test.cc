// Runs on fabrics whose switches can be read, with sheets that have no addresses.

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "controller/report/details.h"
#include "controller/report/repairs.h"
#include "controller/report/summary_text.h"
#include "controller/stages/estimate.h"
#include "controller/stages/profiles.h"
#include "gmock/gmock.h"
#include "tests/controller/site.h"
#include "tests/support/cluster.h"

namespace railcheck {

namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Routing = sim::SwitchKind::Routing;

// leaf002's swp9 to swp16 lead to spine01 to spine08.
sim::Shape Readable(const std::string& access = "protocol: gnmi, platform: cumulus",
                    const std::string& more_keys = "") {
  return {.hosts = 32,
          .rails = 2,
          .hosts_per_leaf = 8,
          .spines = 8,
          .addresses = false,
          .more_keys = absl::StrCat("switch_access: [{", access, "}]\n", more_keys)};
}

std::string OnTheUplink(const std::string& fault) {
  return absl::StrCat("{part: 'uplink:leaf002/swp11', fault: ", fault, "}");
}

v1::Report RunReadable(const std::string& faults, const sim::Shape& shape = Readable(),
                       const sim::SwitchKind& switches = {Routing::kSpray},
                       const std::string& profile = "quick") {
  sim::Scenario scenario = ScenarioOf(MadeFabric(shape), faults, profile);
  scenario.switches = switches;
  return RunOf(scenario);
}

// Lets `change` alter the ports of one switch in each reading. It is told whether that is the
// first.
v1::Report RunAltered(const std::string& name,
                      const std::function<void(v1::SwitchPort&, bool)>& change,
                      const sim::Shape& shape = Readable()) {
  sim::Scenario scenario = ScenarioOf(MadeFabric(shape), "");
  int readings = 0;
  scenario.on_reading = [&](v1::SwitchFacts& facts) {
    if (facts.name() != name) return;
    for (v1::SwitchPort& port : *facts.mutable_ports()) change(port, readings == 0);
    ++readings;
  };
  return RunOf(scenario);
}

TEST(SwitchCounters, ProveEachUplinkUnderAnyRouting) {
  for (const Routing routing :
       {Routing::kEcmp, Routing::kQueuePair, Routing::kFlowlet, Routing::kSpray}) {
    const v1::Report report = RunReadable("", Readable(), {routing});
    ExpectClean(report);
    EXPECT_EQ(report.coverage().uplinks().measured(), 64);
    EXPECT_THAT(report.uplinks(0).proved_by(), ElementsAre("switch_counters"));
    EXPECT_NEAR(report.uplinks(0).up_gbps(), 385, 15);
  }
}

TEST(SwitchCounters, NameEachKindOfFault) {
  for (const char* access : {"protocol: snmp", "protocol: gnmi, platform: eos"}) {
    for (const auto& [fault, kind] : {std::pair("down", "link_down"),
                                      {"blackhole", "unreachable"},
                                      {"mtu, bytes: 1500", "path_mtu"},
                                      {"loss, rate: 1e-6, direction: down", "packet_loss"},
                                      {"loss, rate: 0.09, direction: up", "packet_loss"},
                                      {"slow, factor: 0.9, direction: up", "low_bandwidth"},
                                      {"slow, factor: 0.5, direction: down", "low_bandwidth"}}) {
      for (const Routing routing : {Routing::kEcmp, Routing::kSpray}) {
        SCOPED_TRACE(absl::StrCat(access, ": ", fault, ", routing ", static_cast<int>(routing)));
        ExpectOnlyFailure(RunReadable(OnTheUplink(fault), Readable(access), {routing}),
                          absl::StrCat(kind, " uplink:leaf002/swp11"));
      }
    }
  }
}

TEST(SwitchCounters, FindLossThatIsTooRareForPinnedFlows) {
  sim::Shape shape = Readable();
  shape.addresses = true;
  ExpectOnlyFailure(RunReadable(OnTheUplink("loss, rate: 1e-6, direction: up"), shape, {}),
                    "packet_loss uplink:leaf002/swp11");
  EXPECT_THAT(RunReadable("", shape, {}).uplinks(0).proved_by(),
              ElementsAre("pinned_flows", "switch_counters"));
}

TEST(SwitchCounters, ProveThreeTiers) {
  const sim::Shape shape = {.hosts = 16,
                            .rails = 2,
                            .hosts_per_leaf = 4,
                            .spines = 4,
                            .leaves_per_pod = 4,
                            .cores_per_spine = 4,
                            .addresses = false,
                            .more_keys = "switch_access: [{protocol: gnmi, platform: cumulus}]"};
  ExpectClean(RunReadable("", shape));
  ExpectOnlyFailure(RunReadable("{part: 'uplink:spine02/swp6', fault: loss, rate: 1e-5}", shape),
                    "packet_loss uplink:spine02/swp6");
}

TEST(SwitchCounters, BlameNothingWhenTheyLagMoreThanIsKnown) {
  for (const double refresh : {5, 9, 15, 30, 60}) {
    const v1::Report report =
        RunReadable("", Readable(), {.routing = Routing::kSpray, .refresh_seconds = refresh});
    EXPECT_THAT(Findings(report), IsEmpty()) << refresh << SummaryText(report);
  }
  ExpectClean(RunReadable("", Readable("protocol: snmp, counter_lag: 30s"),
                          {.routing = Routing::kSpray, .refresh_seconds = 30}));
}

TEST(SwitchCounters, TakeAsLongAsIsPlanned) {
  const sim::Shape shape = Readable("protocol: snmp");
  const Fabric fabric(MadeFabric(shape));
  double planned = 0;
  for (const StageEstimate& stage :
       EstimateStages(fabric, *Scope::Select(fabric, "", ""), *FindProfile(fabric.spec(), "quick")))
    planned += stage.seconds;
  EXPECT_NEAR(planned / RunReadable("", shape).duration_seconds(), 1, 0.2);
}

TEST(SwitchCounters, PassNoLateLinkBesideABadOne) {
  const v1::Report report = RunReadable(
      "{part: 'uplink:leaf002/swp11', fault: mtu, bytes: 1500}, {part: 'uplink:leaf002/swp12', "
      "fault: delay, time: 300us}");
  EXPECT_THAT(Findings(report), testing::UnorderedElementsAre("path_mtu uplink:leaf002/swp11",
                                                              "high_latency switch:leaf002"))
      << SummaryText(report);
}

TEST(SwitchCounters, OfOneEndProveNoLink) {
  const v1::Report report = RunReadable("", Readable("switches: 'leaf*', protocol: snmp"));
  EXPECT_EQ(report.verdict(), "incomplete");
  EXPECT_EQ(report.coverage().uplinks().group_only(), 64);
  EXPECT_THAT(report.notes(), Contains(HasSubstr("both its ends cannot be read")));
}

TEST(SwitchCounters, EndAFaultOnlyOnceItIsRepaired) {
  Site site(Readable("protocol: snmp", "load_balancing: adaptive"));
  const std::string fault = OnTheUplink("loss, rate: 2e-6");
  ExpectOnlyFailure(site.Run("quick", fault), "packet_loss uplink:leaf002/swp11");
  ExpectOnlyFailure(site.Retest(fault), "packet_loss uplink:leaf002/swp11");
  ExpectClean(site.Retest());
}

TEST(SwitchCounters, GoOnAfterARestart) {
  Cluster cluster(MadeFabric(Readable("protocol: snmp", "load_balancing: adaptive")));
  cluster.SetFaults(OnTheUplink("loss, rate: 1e-5"));
  v1::RunRequest request;
  request.set_profile("quick");
  ASSERT_TRUE(cluster.manager->Submit(request).ok());
  const auto is_counting = [&] {
    return absl::StrContains(cluster.manager->Progress().at(0).activity(), ", reading switches");
  };
  ASSERT_LT(cluster.Until(is_counting, absl::Minutes(5)), absl::InfiniteDuration());
  cluster.Pass(absl::Seconds(20));
  cluster.Restart(absl::Seconds(3));
  ExpectOnlyFailure(cluster.NextReport(), "packet_loss uplink:leaf002/swp11");
}

TEST(UnreadableSwitch, IsAGapThatNamesIt) {
  const v1::Report report = RunReadable("{part: 'switch:spine03', fault: unreadable}");
  EXPECT_EQ(report.verdict(), "incomplete");
  EXPECT_THAT(report.gaps(), Contains(HasSubstr("switch spine03 could not be read")));
  EXPECT_EQ(report.coverage().uplinks().group_only(), 8);
  EXPECT_EQ(report.coverage().uplinks().measured(), 56);
}

TEST(SwitchAudit, PassesAHealthyAcceptance) {
  for (const char* access : {"protocol: snmp", "protocol: gnmi, platform: sonic"})
    ExpectClean(RunReadable("", Readable(access), {Routing::kSpray}, "acceptance"));
}

TEST(SwitchAudit, NamesADeadSpineOnce) {
  ExpectOnlyFailure(RunReadable("{part: 'switch:spine03', fault: down}"),
                    "link_down switch:spine03");
}

TEST(SwitchAudit, FindsCrossedUplinksWithoutAddresses) {
  for (const std::string other : {"uplink:leaf002/swp12", "uplink:leaf003/swp12"})
    ExpectOnlyFailure(RunReadable(OnTheUplink("swap, with: '" + other + "'")),
                      "miswired uplink:leaf002/swp11," + other);
}

TEST(SwitchAudit, JoinsErrorsToTheLossThatTheyCause) {
  const v1::Report report = RunReadable(OnTheUplink("crc_errors"));
  ExpectOnlyFailure(report, "packet_loss uplink:leaf002/swp11");
  EXPECT_THAT(report.findings(0).summary(), HasSubstr("FCS errors"));
  EXPECT_EQ(report.findings(0).end(), "leaf002 swp11");
}

TEST(SwitchAudit, GivesBothSerialsAndTheEndWhoseModuleIsBad) {
  Site site(Readable());
  const v1::Report report = site.Run("quick", OnTheUplink("dim_optic"));
  ExpectOnlyFailure(report, "optic_power uplink:leaf002/swp11");
  const v1::ReportDetails details = BuildDetails(*site.store, "latest").value();
  const auto entry =
      std::ranges::find(details.inventory(), "uplink:leaf002/swp11", &v1::InventoryEntry::part);
  ASSERT_NE(entry, details.inventory().end());
  EXPECT_NE(entry->serial(), entry->z_serial());
  EXPECT_GT(std::abs(entry->rx_dbm() - entry->z_rx_dbm()), 3) << entry->DebugString();
  EXPECT_TRUE(details.inventory(0).has_z_rx_dbm());
  EXPECT_THAT(
      RepairsCsv(report, details),
      testing::ContainsRegex(
          "leaf002 swp11,spine03 swp2,.*,SW[0-9]+,optic_power,.*,1,SW[0-9]+,spine03 swp2,"));
}

TEST(SwitchAudit, ListsBothCablesOfATwinPortModuleInOneFinding) {
  const v1::Report report = RunAltered("leaf002", [](v1::SwitchPort& port, bool /*first*/) {
    if (!port.has_module() || (port.name() != "swp11" && port.name() != "swp12")) return;
    port.mutable_module()->set_serial("TWIN");
    port.mutable_module()->mutable_lanes(0)->set_rx_dbm(-20);
  });
  ExpectOnlyFailure(report, "optic_power uplink:leaf002/swp11,uplink:leaf002/swp12");
}

TEST(SwitchAudit, PassesNoCableWhoseCountersWereCleared) {
  const v1::Report report = RunAltered("spine03", [](v1::SwitchPort& port, bool first) {
    if (first) port.mutable_counters()->set_fcs_errors(1'000'000);
  });
  EXPECT_THAT(report.notes(), Contains(AllOf(HasSubstr("switch.errors"), HasSubstr("cleared"))));
}

TEST(SwitchAudit, FailsNoCableForErrorsThatAnUnreadSwitchMayHavePassedOn) {
  sim::Shape shape = Readable("switches: 'leaf*', protocol: snmp");
  EXPECT_THAT(RunReadable("", shape, {}).notes(),
              Contains(HasSubstr("checks leave those uplinks out")));
  shape.addresses = true;
  const v1::Report report = RunAltered(
      "leaf002",
      [](v1::SwitchPort& port, bool first) {
        if (port.name() == "swp11") port.mutable_counters()->set_fcs_errors(first ? 0 : 70);
      },
      shape);
  EXPECT_THAT(Findings(report), IsEmpty());
  EXPECT_THAT(SummaryText(report), HasSubstr("may only have passed on"));
}

TEST(SwitchAudit, TakesNoUnreadSwitchForAnotherOfItsName) {
  sim::Scenario scenario =
      ScenarioOf(MadeFabric(Readable()), "{part: 'switch:spine03', fault: unreadable}");
  scenario.on_reading = [](v1::SwitchFacts& facts) {
    if (facts.name() == "spine02") facts.set_system_name("new");
    for (v1::SwitchPort& port : *facts.mutable_ports()) {
      const std::string& heard = port.neighbour().system_name();
      if (heard == "spine02" || heard == "spine03")
        port.mutable_neighbour()->set_system_name("new");
    }
  };
  EXPECT_THAT(Findings(RunOf(scenario)), IsEmpty());
}

TEST(SwitchAudit, FindsFlapsHeatAndTheWatchdog) {
  ExpectOnlyFailure(RunReadable(OnTheUplink("flap")), "link_flap uplink:leaf002/swp11");
  ExpectOnlyFailure(RunReadable(OnTheUplink("hot_optic")),
                    "optic_temperature uplink:leaf002/swp11");
  EXPECT_THAT(SummaryText(RunReadable("{part: 'port:gpu003/0', fault: pause_storm}",
                                      Readable("protocol: gnmi, platform: eos"))),
              HasSubstr("PFC watchdog of leaf001 swp3 found queue 3"));
}

TEST(SwitchAudit, HoldsVersionsAgainstEachOtherAndAgainstExpect) {
  constexpr char kOld[] = "{part: 'switch:spine03', fault: old_firmware}";
  EXPECT_THAT(Findings(RunReadable(kOld), "warn"), Contains("switch_version switch:spine03"));
  ExpectOnlyFailure(
      RunReadable(kOld, Readable("protocol: snmp", "expect: {switch_version: '5.15.*'}")),
      "switch_version switch:spine03");
}

TEST(SwitchAudit, NamesTheQueueThatDropsUnderIncast) {
  const v1::Report report = RunReadable("{part: 'switch:leaf002', fault: no_pfc}", Readable(),
                                        {Routing::kEcmp}, "acceptance");
  ExpectOnlyFailure(report, "incast_lossy switch:leaf002");
  EXPECT_THAT(report.findings(0).evidence(),
              Contains(AllOf(HasSubstr("leaf002 swp"), HasSubstr("packets in queue 3"))));
}

TEST(SwitchAudit, IsNotEndedByARunThatReadsNoSwitch) {
  Cluster cluster(MadeFabric(Readable("protocol: snmp", "expect: {switch_version: '5.15.*'}")));
  cluster.SetFaults("{part: 'switch:leaf001', fault: old_firmware}");
  v1::RunRequest request;
  request.set_profile("quick");
  cluster.Run(request);
  request.set_hosts("gpu001");
  cluster.Run(request);
  EXPECT_THAT(cluster.Open(), ElementsAre("fail switch_version switch:leaf001"));
}

TEST(SwitchWatch, ShowsADownUplinkAndAnUnreadableSwitch) {
  Cluster cluster(MadeFabric(Readable("protocol: snmp", "watch: true")));
  cluster.SetFaults(OnTheUplink("down") + ", {part: 'switch:spine01', fault: unreadable}");
  cluster.Pass(absl::Seconds(70));
  const SwitchView& view = cluster.view->switches;
  EXPECT_EQ(view.switches.at(cluster.fabric.FindSwitch("spine01")).readable, false);
  EXPECT_EQ(view.switches.at(cluster.fabric.FindSwitch("spine03")).ports_down, 1);
  EXPECT_EQ(std::count_if(view.uplinks.begin(), view.uplinks.end(),
                          [](const SwitchView::Link& link) { return link.up == false; }),
            1);
}

}  // namespace

}  // namespace railcheck
