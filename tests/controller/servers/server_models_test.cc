// The ten servers of `simulate --server`, as the agent's own readers find them.

#include <gmock/gmock.h>

#include <map>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "controller/report/summary_text.h"
#include "sim/port_facts.h"
#include "tests/support/made_fabric.h"
#include "tests/support/reports.h"

namespace railcheck {
namespace {

class ServerModels : public testing::Test {
 protected:
  static sim::Scenario Plan(const std::string& server, const std::string& profile,
                            const std::string& faults = "") {
    sim::Scenario scenario =
        ScenarioOf(MadeFabric({.hosts = 16,
                               .rails = 2,
                               .hosts_per_leaf = 8,
                               .spines = 8,
                               .more_keys = "expect: {firmware: 28.39.1002}\nswitch_access: "
                                            "[{protocol: gnmi, platform: cumulus}]"}),
                   faults, profile);
    scenario.server = ServerNamed(server);
    return scenario;
  }

  static v1::Report Simulated(const sim::Scenario& scenario) {
    return sim::Simulate(scenario).value().report;
  }

  // Of the first port, after it has sent and received 4 GB and had 7 NAKs.
  static v1::PortFacts Audited(const std::string& server) {
    const Fabric fabric(MadeFabric({.hosts = 2, .rails = 2, .spines = 0}));
    const sim::Network network(fabric, {}, 1, {}, ServerNamed(server));
    const sim::PortUse use{
        .seconds = 1, .counters = {.sent_bytes = 4e9, .received_bytes = 4e9, .sequence_errors = 7}};
    return sim::AuditPort(network, 0, use).facts();
  }

  static std::map<std::string, uint64_t> Totals(const v1::PortFacts& facts) {
    std::map<std::string, uint64_t> totals;
    for (const auto* counters : {&facts.counters(), &facts.wires(0).counters()}) {
      for (const v1::Counter& counter : *counters) totals[counter.name()] += counter.value();
    }
    return totals;
  }
};

TEST_F(ServerModels, AllPassHandoverWhenHealthyWithNothingSkipped) {
  for (const char* server : sim::kServerNames) {
    sim::Scenario scenario = Plan(server, "handover");
    scenario.request.set_duration_seconds(60);
    const v1::Report report = Simulated(scenario);
    EXPECT_EQ(report.verdict(), "pass") << server << "\n" << SummaryText(report);
    for (const v1::CheckSummary& check : report.checks()) {
      EXPECT_THAT(check.status(), testing::AnyOf("pass", "not_applicable", "beyond_hardware"))
          << server << " " << check.check();
    }
  }
}

TEST_F(ServerModels, EachCannotShowWhatItsDriverLacks) {
  const std::map<std::string, std::string> lacks = {
      {"connectx-ofed", ""},
      {"connectx-inbox", "dcqcn_priorities ecn_priorities"},
      {"bluefield3",
       "dcqcn_priorities ecn_priorities module neighbour pfc_priorities priority_of_dscp "
       "trusts_dscp"},
      {"connectx8-direct", ""},
      {"thor2", "counters.icrc_errors dcqcn_priorities ecn_priorities"},
      {"pollara",
       "counters.corrected_bits counters.icrc_errors dcqcn_priorities ecn_priorities "
       "pfc_priorities priority_of_dscp trusts_dscp"},
      {"e810",
       "counters.corrected_bits counters.icrc_errors counters.sent_bytes_priority_0 "
       "dcqcn_priorities ecn_priorities"},
      {"mlx5-vf",
       "acs_redirect aer_correctable aer_uncorrectable bridges counters dcqcn_priorities "
       "ecn_priorities module neighbour pfc_priorities priority_of_dscp speed_gts trusts_dscp "
       "width"},
      {"shared-pcie", ""},
      {"socket-direct", ""}};
  for (const char* server : sim::kServerNames) {
    const v1::PortFacts facts = Audited(server);
    std::set<std::string> found;
    for (const auto* unknowns : {&facts.unknowns(), &facts.wires(0).unknowns()}) {
      for (const v1::Unknown& unknown : *unknowns) {
        EXPECT_TRUE(unknown.by_design()) << server << ": " << unknown.reason();
        found.insert(unknown.fact());
      }
    }
    EXPECT_EQ(absl::StrJoin(found, " "), lacks.at(server)) << server;
  }
}

TEST_F(ServerModels, TheAgentsTableAgreesWithHowTheyBehave) {
  for (const sim::ServerModel& model : sim::kServerModels) {
    SCOPED_TRACE(model.name);
    const v1::PortFacts facts = Audited(model.name);
    EXPECT_EQ(facts.traits().counts_no_loss(), model.kind.nics.counts_no_loss);
    EXPECT_EQ(facts.traits().ignores_flow_label(), model.kind.nics.ignores_flow_label);
    std::map<std::string, uint64_t> totals = Totals(facts);
    EXPECT_EQ(totals["sent_bytes"], 4'000'000'000U);
    EXPECT_EQ(totals["sequence_naks"], model.kind.nics.counts_no_loss ? 0U : 7U);
    EXPECT_FALSE(totals.contains("received_bits"));
  }
  EXPECT_EQ(Totals(Audited("connectx-ofed")).at("sent_bytes_priority_3"), 4'000'000'000U);
  EXPECT_EQ(Totals(Audited("thor2")).at("sent_bytes_priority_3"), 0U);
  EXPECT_NEAR(Audited("e810").wires(0).module().rx_limits().low_alarm(), -9, 0.01);
}

TEST_F(ServerModels, ALostGpuIsNotAlsoANarrowSlot) {
  EXPECT_THAT(Findings(Simulated(
                  Plan("shared-pcie", "quick", R"({part: "host:gpu003", fault: missing_gpu})"))),
              testing::ElementsAre("missing_gpu host:gpu003"));
}

TEST_F(ServerModels, AFaultActsOnWhatTheDriverGives) {
  const struct {
    const char* server;
    const char* fault;
    const char* kind;
    const char* words;
  } cases[] = {{"connectx-inbox", "no_pfc", "pfc_off", "dcb pfc set dev rail1 prio-pfc 3:on"},
               {"connectx-inbox", "no_ecn", "ecn_off", "under incast"},
               {"bluefield3", "wrong_dscp", "wrong_priority", "wrong priority: 0, not 3"},
               {"bluefield3", "dim_optic", "high_ber", "before FEC"},
               {"connectx8-direct", "acs", "pcie_acs", "0001:02:00.0 ECAP_ACS+0x6.w=0019"},
               {"thor2", "wrong_dscp", "dscp", "mapped to priority 0"},
               {"pollara", "wrong_dscp", "wrong_priority", "wrong priority: 0, not 3"},
               {"e810", "dim_optic", "optic_power", "lane 2 receives -11.5 dBm"},
               {"bluefield3", "no_pfc", "pfc_off", "loses packets under incast"},
               {"mlx5-vf", "wrong_dscp", "pfc_off", "map DSCP 26"},
               {"mlx5-vf", "flap", "link_flap", "during the run"},
               {"socket-direct", "pcie_errors", "pcie_errors", "during the run"}};
  for (const auto& [server, fault, kind, words] : cases) {
    SCOPED_TRACE(absl::StrCat(server, " ", fault));
    const v1::Report report = Simulated(
        Plan(server, "acceptance", absl::StrCat(R"({part: "port:gpu003/1", fault: )", fault, "}")));
    EXPECT_THAT(Findings(report), testing::ElementsAre(absl::StrCat(kind, " port:gpu003/1")));
    EXPECT_THAT(SummaryText(report), testing::HasSubstr(words));
  }
  for (const char* server : {"thor2", "pollara"}) {
    EXPECT_THAT(
        Findings(Simulated(Plan(server, "quick", R"({part: "host:gpu003", fault: no_gpudirect})"))),
        testing::ElementsAre("no_gpudirect host:gpu003"));
  }
}

TEST_F(ServerModels, ALeafWithoutPfcIsNotChargedToPortsThatHideTheirs) {
  EXPECT_THAT(
      Findings(Simulated(Plan("mlx5-vf", "acceptance", "{part: 'switch:leaf002', fault: no_pfc}"))),
      testing::ElementsAre("incast_lossy switch:leaf002"));
}

TEST_F(ServerModels, ALateUplinkThatNoFlowKeepsToIsNamedByItsLeaf) {
  for (const char* server : {"thor2", "socket-direct"}) {
    const v1::Report report = Simulated(
        Plan(server, "quick", "{part: 'uplink:leaf002/swp11', fault: delay, time: 100us}"));
    EXPECT_THAT(Findings(report), testing::ElementsAre("high_latency switch:leaf002"))
        << server << "\n"
        << SummaryText(report);
  }
}

TEST_F(ServerModels, ALateSpineThatNoFlowKeepsToIsChargedToNoLeaf) {
  const std::string spine = "{part: 'switch:spine03', fault: delay, time: 100us}";
  const auto spines =
      testing::AllOf(testing::StartsWith("high_latency switch:spine01"),
                     testing::HasSubstr("spine03"), testing::Not(testing::HasSubstr("leaf")));
  EXPECT_THAT(Findings(Simulated(Plan("thor2", "quick", spine))), testing::ElementsAre(spines));
  for (const char* time : {"30us", "900us"}) {
    const v1::Report report = Simulated(Plan(
        "thor2", "quick",
        absl::StrCat(spine, ", {part: 'uplink:leaf002/swp16', fault: delay, direction: up, time: ",
                     time, "}")));
    EXPECT_THAT(Findings(report),
                testing::UnorderedElementsAre(spines, "high_latency switch:leaf002"))
        << SummaryText(report);
  }
}

TEST_F(ServerModels, ALateUplinkIsTimedWithALeafThatReachesItsSpine) {
  sim::Scenario scenario =
      ScenarioOf(MadeFabric({.hosts = 32,
                             .rails = 1,
                             .hosts_per_leaf = 8,
                             .spines = 8,
                             .more_keys = "switch_access: [{protocol: gnmi, platform: cumulus}]"}),
                 "{part: 'uplink:leaf002/swp16', fault: delay, time: 100us}, {part: "
                 "'uplink:leaf002/swp9', fault: down}, {part: 'uplink:leaf001/swp16', fault: down}",
                 "quick");
  scenario.server = ServerNamed("thor2");
  const v1::Report report = Simulated(scenario);
  EXPECT_THAT(Findings(report), testing::UnorderedElementsAre("high_latency switch:leaf002",
                                                              "link_down uplink:leaf002/swp9",
                                                              "link_down uplink:leaf001/swp16"))
      << SummaryText(report);
}

TEST_F(ServerModels, TwoLateLeavesOfFourAreNotTakenForTheirSpines) {
  for (const char* time : {"100us", "900us"}) {
    sim::Scenario scenario =
        ScenarioOf(MadeFabric({.hosts = 16, .rails = 1, .hosts_per_leaf = 4, .spines = 4}),
                   absl::StrCat("{part: 'uplink:leaf002/swp5', fault: delay, time: 100us}, {part: "
                                "'uplink:leaf003/swp6', fault: delay, time: ",
                                time, "}"),
                   "quick");
    scenario.server = ServerNamed("thor2");
    const std::string findings = absl::StrJoin(Findings(Simulated(scenario)), " ");
    EXPECT_THAT(findings,
                testing::AllOf(testing::HasSubstr("leaf002"), testing::HasSubstr("leaf003"),
                               testing::Not(testing::HasSubstr("spine"))));
  }
}

TEST_F(ServerModels, ALateSpineIsClearedByTheGroupsThatFoundIt) {
  const std::string fault = "{part: 'switch:spine03', fault: delay, time: 100us}";
  const std::shared_ptr<Store> store = Store::OpenTemporary().value();
  int runs = 0;
  const auto verdict = [&](const std::string& profile, const std::string& faults) {
    sim::Scenario scenario = ScenarioOf(MadeFabric({.hosts = 16,
                                                    .rails = 1,
                                                    .hosts_per_leaf = 4,
                                                    .spines = 4,
                                                    .more_keys = "skip_checks: [uplinks.each]"}),
                                        faults, profile);
    scenario.server = ServerNamed("thor2");
    scenario.store = store;
    scenario.seed = ++runs;
    if (profile.empty()) scenario.request.set_retest_of("latest");
    return Simulated(scenario).verdict();
  };
  EXPECT_EQ(verdict("quick", fault), "fail");
  EXPECT_EQ(verdict("", fault), "fail");
  EXPECT_EQ(verdict("", ""), "pass");
}

// Whichever port it is, it is in each of the first incasts of a leaf with few working ports.
TEST_F(ServerModels, AHiddenPfcFaultIsNamedOnALeafWithFewWorkingPorts) {
  for (int host = 1; host <= 5; ++host) {
    const std::string port = absl::StrCat("port:gpu00", host, "/0");
    std::string faults = absl::StrCat("{part: '", port, "', fault: no_pfc}");
    for (int down = 6; down <= 8; ++down)
      absl::StrAppend(&faults, ", {part: 'port:gpu00", down, "/0', fault: down}");
    EXPECT_THAT(Findings(Simulated(Plan("mlx5-vf", "acceptance", faults))),
                testing::Contains("pfc_off " + port));
  }
}

TEST_F(ServerModels, APortThatMayLackPfcDoesNotPass) {
  std::string faults = "{part: 'port:gpu001/0', fault: no_pfc}";
  for (int down = 4; down <= 8; ++down)
    absl::StrAppend(&faults, ", {part: 'port:gpu00", down, "/0', fault: down}");
  const v1::Report report = Simulated(Plan("mlx5-vf", "acceptance", faults));
  EXPECT_EQ(report.ports(0).verdict(), "untested") << SummaryText(report);
  EXPECT_THAT(report.gaps(),
              testing::Contains(testing::ContainsRegex("neither proved.*gpu001/0.*hides its PFC")));
}

TEST_F(ServerModels, CountersProveEachUnpinnedUplinkOfAHalfFilledLeaf) {
  sim::Scenario healthy = Plan("thor2", "acceptance");
  sim::Scenario slow =
      Plan("thor2", "acceptance", "{part: 'uplink:leaf002/swp11', fault: slow, factor: 0.7}");
  for (uint64_t seed = 1; seed <= 6; ++seed) {
    for (sim::Scenario* scenario : {&healthy, &slow}) {
      scenario->seed = seed;
      scenario->request.set_hosts("gpu[001-004,009-012]");
    }
    const v1::Report report = Simulated(healthy);
    EXPECT_EQ(report.verdict(), "pass") << seed << SummaryText(report);
    EXPECT_THAT(Findings(Simulated(slow)),
                testing::ElementsAre("low_bandwidth uplink:leaf002/swp11"))
        << seed;
  }
}

TEST_F(ServerModels, CountersCallNoGoodDirectionSlow) {
  sim::Scenario scenario =
      Plan("thor2", "quick",
           "{part: 'uplink:leaf002/swp11', fault: slow, factor: 0.6, direction: down}");
  scenario.request.set_hosts("gpu[001-004,009-012]");
  for (scenario.seed = 1; scenario.seed <= 8; ++scenario.seed)
    EXPECT_THAT(SummaryText(Simulated(scenario)),
                testing::HasSubstr("leaf002/swp11 is slow from spine03 to leaf002"))
        << scenario.seed;
}

TEST_F(ServerModels, CountersNameASlowUnpinnedUplinkBesideOneThatDropsAllPayload) {
  sim::Scenario scenario = Plan("thor2", "acceptance",
                                "{part: 'uplink:leaf002/swp11', fault: slow, factor: 0.3}, {part: "
                                "'uplink:leaf002/swp13', fault: mtu, bytes: 1500}");
  for (scenario.seed = 1; scenario.seed <= 6; ++scenario.seed) {
    EXPECT_THAT(
        Findings(Simulated(scenario)),
        testing::ElementsAre("low_bandwidth uplink:leaf002/swp11", "path_mtu uplink:leaf002/swp13"))
        << scenario.seed;
  }
}

TEST_F(ServerModels, AnMtuThatIsReadFromASwitchHidesNoOtherFault) {
  const auto findings = [](const char* faults) {
    return Findings(Simulated(Plan("connectx-ofed", "acceptance", faults)));
  };
  EXPECT_THAT(
      findings("{part: 'switch:spine02', fault: mtu, bytes: 1500}, {part: 'uplink:leaf003/swp10', "
               "fault: blackhole}"),
      testing::UnorderedElementsAre("path_mtu switch:spine02", "unreachable uplink:leaf003/swp10"));
  EXPECT_THAT(
      findings("{part: 'switch:spine02', fault: blackhole}, {part: 'uplink:leaf003/swp10', fault: "
               "mtu, bytes: 1500}"),
      testing::UnorderedElementsAre("unreachable switch:spine02", "path_mtu uplink:leaf003/swp10"));
  EXPECT_THAT(
      findings("{part: 'switch:leaf003', fault: mtu, bytes: 1500}, {part: 'uplink:leaf003/swp10', "
               "fault: blackhole}"),
      testing::UnorderedElementsAre("path_mtu switch:leaf003", "unreachable uplink:leaf003/swp10"));
}

TEST_F(ServerModels, IncastsAreMarkedWhereASharedPcieLinkHoldsThemUp) {
  sim::Scenario scenario = Plan("shared-pcie", "acceptance");
  scenario.server.driver = sim::ServerKind::Driver::kMlx5;
  const v1::Report report = Simulated(scenario);
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  EXPECT_THAT(report.notes(), testing::Contains(testing::HasSubstr("sent CNPs and handled them")));
}

TEST_F(ServerModels, ANetdevHasTheNameThatTheCablingFileGivesIt) {
  const Fabric fabric(
      FabricFrom("hosts: gpu[1-2]\nrails: [mlx5_0]\nlink_speed: 400G",
                 "a_node,a_port,z_node,z_port\ngpu1,ens1,leaf,1\ngpu2,rail0,leaf,2\n"));
  const sim::Network network(fabric, {}, 1);
  EXPECT_EQ(sim::AuditPort(network, 0, {}).facts().wires(0).netdev(), "ens1");
  EXPECT_EQ(sim::SurveyPort(network, 1).facts().netdev(), "rail0");
}

}  // namespace
}  // namespace railcheck
