// The host audit, on simulated hosts whose facts each test bends.

#include <gmock/gmock.h>

#include <functional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "controller/report/summary_text.h"
#include "tests/controller/bent_facts.h"

namespace railcheck {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::UnorderedElementsAre;

TEST(Audit, AHealthyFabricPassesEveryCheckThatApplies) {
  const v1::Report report = ReportOf(ScenarioOf(AuditedPod(), "", "acceptance"));
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  EXPECT_THAT(Warnings(report), IsEmpty());
  EXPECT_THAT(SummaryText(report), HasSubstr("Host checks: pass (cabling, counters, firmware, gpu, "
                                             "link, optics, pcie, qos, system)\n"));
  EXPECT_NEAR(report.ports(0).raw_ber(), 1e-9, 1e-11);
}

TEST(Audit, EachFaultIsOneFindingWithItsCause) {
  const struct {
    const char* fault;
    const char* kind;
    const char* words;
  } cases[] = {{"old_firmware", "firmware", "is 28.36.1010, and 28.39.1002 on 16 like hosts"},
               {"narrow_pcie", "low_bandwidth", "%); its PCIe link is x8 of x16"},
               {"pcie_errors", "pcie_errors", "uncorrectable errors during the run"},
               {"acs", "pcie_acs", "setpci -s 0001:02:00.0"},
               {"no_pfc", "pfc_off", "mlnx_qos -i rail1 --pfc 0,0,0,1,0,0,0,0"},
               {"wrong_dscp", "wrong_priority",
                "sends on the wrong priority: 0, not 3; DSCP 26 is mapped to priority 0"},
               {"no_ecn", "ecn_off", "ECN and DCQCN are off on priority 3"},
               {"flap", "link_flap", "during the run"},
               {"crc_errors", "packet_loss", "loses packets when receiving; its cable delivered"},
               {"high_ber", "high_ber", "8.0e-05"},
               {"dim_optic", "high_ber",
                "lane 2 receives -11.5 dBm, below the module's alarm level of -9.0"},
               {"hot_optic", "optic_temperature", "serial SIM000005"}};
  for (const auto& [fault, kind, words] : cases) {
    const v1::Report report =
        WithFaults(absl::StrCat(R"({part: "port:gpu003/1", fault: )", fault, "}"));
    EXPECT_THAT(Findings(report), ElementsAre(absl::StrCat(kind, " port:gpu003/1"))) << fault;
    EXPECT_THAT(SummaryText(report), HasSubstr(words));
  }
  EXPECT_THAT(Findings(WithFaults(R"({part: "host:gpu003", fault: missing_gpu})")),
              ElementsAre("missing_gpu host:gpu003"));
  EXPECT_THAT(Findings(WithFaults(R"({part: "host:gpu003", fault: no_gpudirect})")),
              ElementsAre("no_gpudirect host:gpu003"));
}

TEST(Audit, AWrongSettingIsOneFindingHoweverManyPortsHaveIt) {
  EXPECT_THAT(
      Findings(WithFaults(
          R"({part: "host:gpu003", fault: old_firmware}, {part: "host:gpu009", fault: old_firmware})")),
      ElementsAre("firmware host:gpu003,host:gpu009"));
  EXPECT_THAT(Findings(WithFaults(R"({part: "rail:1", fault: no_pfc})")),
              ElementsAre("pfc_off rail:1"));
  const v1::Report report =
      WithFaults(R"({part: "rail:0", fault: wrong_dscp}, {part: "rail:1", fault: wrong_dscp})");
  ASSERT_EQ(Findings(report).size(), 1);
  EXPECT_THAT(report.findings(0).summary(), HasSubstr("gpu[001-016]: "));
  EXPECT_THAT(report.findings(0).checks(), ElementsAre("qos.priority", "qos.dscp"));
}

TEST(Audit, ExpectOverridesTheMajorityAndATieOnlyWarns) {
  const std::string one = R"({part: "host:gpu003", fault: old_firmware})";
  EXPECT_EQ(WithFaults(one, R"(expect: {firmware: "28.3[69].*"})").verdict(), "pass");
  const v1::Report report = WithFaults(one, "expect: {firmware: 28.36.1010}");
  ASSERT_EQ(Findings(report).size(), 1);
  EXPECT_EQ(report.findings(0).suspects_size(), 15);
  const v1::Report tie = WithFaults(R"({part: "rail:0", fault: old_firmware})");
  EXPECT_EQ(tie.verdict(), "pass");
  EXPECT_EQ(StatusOf(tie, "firmware.nic"), "warn");
  const v1::Report rest = WithFaults("",
                                     "expect: {kernel: 5.15.*, gpus: 8, pcie_generation: 6, "
                                     "netdev_mtu: 4200, oversubscription: 1, raw_ber: 1e-10}");
  for (const char* check :
       {"firmware.kernel", "gpu.count", "pcie.link", "link.mtu", "counters.ber"})
    EXPECT_EQ(StatusOf(rest, check), "fail") << check;
  EXPECT_EQ(StatusOf(rest, "cabling.oversubscription"), "pass");
}

TEST(Audit, OtherHardwareIsNotHeldToTheMajority) {
  EXPECT_EQ(StatusOf(ReportOf(Bent([](v1::PortFacts& port, v1::HostFacts&, bool) {
                       port.set_board_id("OTHER");
                       port.set_firmware("32.38.3056");
                     })),
                     "firmware.nic"),
            "pass");
}

TEST(Counters, AWrapIsARiseAndAResetIsUnknown) {
  const auto report_of = [](uint64_t before, uint64_t after, int bits) {
    return ReportOf(Bent([=](v1::PortFacts& port, v1::HostFacts&, bool at_end) {
      AddCounter(port, "icrc_errors", at_end ? after : before, bits);
    }));
  };
  const v1::Report wrapped = report_of(0xfffffffe, 3, 32);
  EXPECT_EQ(wrapped.ports(0).counters().at("icrc_errors"), 5);
  EXPECT_THAT(Findings(wrapped), ElementsAre("icrc_errors port:gpu001/0"));
  EXPECT_EQ(StatusOf(report_of(900, 900, 32), "counters.icrc"), "pass");
  for (const v1::Report& reset : {report_of(900, 3, 32), report_of(0xfffffffe, 3, 64)}) {
    EXPECT_EQ(StatusOf(reset, "counters.icrc"), "unknown");
    EXPECT_THAT(reset.ports(0).counters(), IsEmpty());
  }
}

TEST(Counters, ADriverThatCountsNoBitsStillHasABitErrorRate) {
  sim::Scenario scenario = ScenarioOf(AuditedPod(), "");
  scenario.faults = {{.part = Part::Port(0), .kind = sim::Fault::Kind::kHighBer}};
  EXPECT_NEAR(ReportOf(scenario).ports(0).raw_ber(), 8e-5, 0.2e-5);
}

TEST(Optics, ATwinPortModuleIsOneFinding) {
  sim::Scenario scenario =
      Bent([](v1::PortFacts& port, v1::HostFacts&,
              bool) { port.mutable_wires(0)->mutable_module()->set_serial("TWIN"); },
           "", /*everywhere=*/true);
  scenario.faults = {{.part = Part::Host(0), .kind = sim::Fault::Kind::kHotOptic}};
  EXPECT_THAT(Findings(ReportOf(scenario)),
              ElementsAre("optic_temperature port:gpu001/0,port:gpu001/1"));
}

TEST(Pcie, AcsCountsOnEitherSideOfTheSwitchAndNowhereElse) {
  EXPECT_THAT(Findings(ReportOf(Bent([](v1::PortFacts&, v1::HostFacts& host, bool) {
                host.mutable_gpus(0)->add_acs_redirects(host.gpus(0).bridges(0));
              }))),
              ElementsAre("pcie_acs port:gpu001/0"));
  const v1::Report apart = ReportOf(Bent(
      [](v1::PortFacts& port, v1::HostFacts& host, bool) {
        port.mutable_pcie()->mutable_bridges(0)->set_acs_redirect(true);
        for (v1::Gpu& gpu : *host.mutable_gpus()) gpu.clear_bridges();
      },
      "", /*everywhere=*/true));
  EXPECT_EQ(apart.verdict(), "pass");
  EXPECT_EQ(StatusOf(apart, "gpu.affinity"), "warn");
}

TEST(Cabling, OneLeafUnderAStrangeNameIsOneFinding) {
  const v1::Report report = ReportOf(Bent(
      [](v1::PortFacts& port, v1::HostFacts&, bool) {
        v1::Neighbour& far = *port.mutable_wires(0)->mutable_neighbour();
        if (far.system_name() == "leaf002") far.set_system_name("storage3");
      },
      "", /*everywhere=*/true));
  EXPECT_THAT(Findings(report), ElementsAre("miswired switch:leaf002"));
}

TEST(Counters, AFrameDamagedOnAnotherLinkDoesNotFailThePort) {
  const v1::Report report = ReportOf(Bent([](v1::PortFacts& port, v1::HostFacts&, bool at_end) {
    AddCounter(port, "crc_errors", at_end ? 40 : 0);
  }));
  EXPECT_THAT(Findings(report), IsEmpty());
  EXPECT_THAT(Warnings(report), ElementsAre("link_errors port:gpu001/0"));
}

TEST(Optics, CopperAndUnusedLanesRaiseNoAlarm) {
  const v1::Report copper = ReportOf(Bent(
      [](v1::PortFacts& port, v1::HostFacts&, bool) {
        port.mutable_wires(0)->mutable_module()->Clear();
        port.mutable_wires(0)->mutable_module()->set_copper(true);
      },
      "", /*everywhere=*/true));
  EXPECT_EQ(StatusOf(copper, "optics.power"), "not_applicable");
  const v1::Report half = ReportOf(Bent([](v1::PortFacts& port, v1::HostFacts&, bool) {
    port.mutable_wires(0)->mutable_module()->mutable_lanes(3)->set_rx_dbm(-40);
  }));
  EXPECT_EQ(StatusOf(half, "optics.power"), "pass");
  const v1::Report down = WithFaults(R"({part: "port:gpu003/1", fault: down})");
  EXPECT_THAT(Findings(down), ElementsAre("link_down port:gpu003/1"));
  EXPECT_THAT(down.findings(0).summary(), HasSubstr("receives no light"));
}

TEST(Pcie, ALinkThatStillCarriesTheRateOnlyWarns) {
  const v1::Report report = ReportOf(Bent([](v1::PortFacts& port, v1::HostFacts&, bool) {
    port.mutable_pcie()->mutable_bridges(2)->set_speed_gts(16);
  }));
  EXPECT_THAT(Warnings(report), ElementsAre("pcie_link port:gpu001/0"));
  EXPECT_THAT(SummaryText(report), HasSubstr("a PCIe link above its NIC is Gen4 of Gen5"));
}

TEST(Pcie, ACauseTellsTwoSuspectsApart) {
  const v1::FabricSpec pair = MadeFabric({.hosts = 2, .rails = 1, .spines = 0});
  EXPECT_THAT(
      Findings(ReportOf(ScenarioOf(pair, R"({part: "port:gpu002/0", fault: narrow_pcie})"))),
      ElementsAre("low_bandwidth port:gpu002/0"));
}

TEST(Gpu, ANicAwayFromEveryGpuFails) {
  const v1::Report report = ReportOf(Bent([](v1::PortFacts& port, v1::HostFacts&, bool) {
    port.mutable_pcie()->mutable_bridges()->Clear();
  }));
  EXPECT_THAT(Findings(report), ElementsAre("gpu_affinity port:gpu001/0"));
}

TEST(Qos, ALossyFabricNeedsNoPfc) {
  EXPECT_EQ(StatusOf(WithFaults("", "qos: {lossless: false}"), "qos.pfc"), "not_applicable");
}

TEST(System, TwoNicsInOneSubnetAreAWarningThatNamesBoth) {
  const v1::Report report = ReportOf(ScenarioOf(
      AuditedPod(),
      R"({part: "host:gpu003", fault: shared_subnet}, {part: "host:gpu004", fault: low_memlock})",
      "acceptance"));
  EXPECT_EQ(report.verdict(), "pass");
  EXPECT_THAT(Warnings(report), UnorderedElementsAre("shared_subnet port:gpu003/0,port:gpu003/1",
                                                     "low_memlock host:gpu004"));
  EXPECT_THAT(SummaryText(report), HasSubstr("sysctl -w net.ipv4.conf.all.arp_ignore=1"));
}

TEST(System, SmallBuffersAndManagementOnARailAreWarnings) {
  const v1::Report report = ReportOf(Bent([](v1::PortFacts& port, v1::HostFacts& host, bool) {
    (*host.mutable_sysctls())["net.core.rmem_max"] = 212992;
    port.mutable_ip()->set_reaches_controller(true);
    port.set_physical_function("0000:01:00.0");
  }));
  EXPECT_EQ(report.verdict(), "pass");
  EXPECT_THAT(Warnings(report),
              UnorderedElementsAre("socket_buffers host:gpu001", "management_route port:gpu001/0",
                                   "virtual_function port:gpu001/0"));
}

TEST(Bonds, OneQueuePairAtAMembersRateIsNotHalfDegraded) {
  const v1::FabricSpec bonded = MadeFabric({.hosts = 4,
                                            .rails = 1,
                                            .spines = 0,
                                            .bond_members = 2,
                                            .more_keys = "probe: {queue_pairs: 1}"});
  const v1::Report report = ReportOf(ScenarioOf(bonded, ""));
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  EXPECT_EQ(StatusOf(report, "link.bond"), "pass");
}

TEST(Cabling, ASwapIsOneFindingAndMisleadsNoProbe) {
  for (const char* other : {"port:gpu004/0", "port:gpu012/0", "port:gpu003/1"}) {
    const v1::Report report = ReportOf(ScenarioOf(
        AuditedPod(), absl::StrCat(R"({part: "port:gpu003/0", fault: swap, with: ")", other, "\"}"),
        "acceptance"));
    EXPECT_THAT(Findings(report), ElementsAre(absl::StrCat("miswired port:gpu003/0,", other)));
    EXPECT_THAT(report.findings(0).action(), HasSubstr("Swap these two cables"));
    EXPECT_THAT(report.gaps(), IsEmpty());
  }
}

TEST(Cabling, ThreeCablesInARingAreOneFindingAndASwapOwnsItsSymptoms) {
  const std::string swap = R"({part: "port:gpu003/0", fault: swap, with: "port:gpu004/0"}, )";
  EXPECT_EQ(
      Findings(WithFaults(swap + R"({part: "port:gpu004/0", fault: swap, with: "port:gpu005/0"})"))
          .size(),
      1);
  EXPECT_THAT(
      Findings(WithFaults(
          swap +
          R"({part: "port:gpu003/0", fault: blackhole}, {part: "port:gpu004/0", fault: blackhole})")),
      ElementsAre("miswired port:gpu003/0,port:gpu004/0"));
}

TEST(Cabling, WithoutAPlanANicAmongAnotherRailsIsFound) {
  sim::Scenario scenario =
      ScenarioOf(AuditedPod(), R"({part: "port:gpu003/0", fault: swap, with: "port:gpu003/1"})");
  scenario.told = FabricFrom("hosts: gpu[001-016]\nrails: [mlx5_0, mlx5_1]\nlink_speed: 400G");
  EXPECT_THAT(Findings(ReportOf(scenario)), ElementsAre("wrong_rail port:gpu003/0,port:gpu003/1"));
}

TEST(Cabling, OtherSpellingsOfANameAreNoMiswiring) {
  const auto status = [](const std::function<void(v1::Neighbour&)>& respell) {
    return StatusOf(
        ReportOf(Bent([=](v1::PortFacts& port, v1::HostFacts&,
                          bool) { respell(*port.mutable_wires(0)->mutable_neighbour()); },
                      "", /*everywhere=*/true)),
        "cabling.neighbour");
  };
  EXPECT_EQ(
      status([](v1::Neighbour& far) { far.set_system_name(far.system_name() + ".example.net"); }),
      "pass");
  EXPECT_EQ(status([](v1::Neighbour& far) {
              far.set_chassis_id(far.system_name());
              far.set_system_name("sonic");
            }),
            "pass");
  EXPECT_EQ(status([](v1::Neighbour& far) { far.set_system_name("tor-" + far.system_name()); }),
            "pass");
  EXPECT_EQ(status([](v1::Neighbour& far) {
              far.set_port_description("SWP" + far.port_id().substr(3));
              far.set_port_id("02:00:00:00:00:01");
              far.set_port_id_is_name(false);
            }),
            "pass");
  EXPECT_EQ(
      status([](v1::Neighbour& far) { far.set_port_id("Ethernet1/" + far.port_id().substr(3)); }),
      "unknown");
}

TEST(Cabling, AStrangeSwitchIsNamedAsText) {
  const v1::Report report = ReportOf(Bent([](v1::PortFacts& port, v1::HostFacts&, bool) {
    port.mutable_wires(0)->mutable_neighbour()->set_system_name("oob\x1b[2J");
  }));
  EXPECT_THAT(Findings(report), ElementsAre("miswired port:gpu001/0"));
  EXPECT_THAT(SummaryText(report),
              AllOf(HasSubstr("its cable leads to oob"), Not(HasSubstr("\x1b"))));
}

TEST(Cabling, ARunWaitsForAnAgentThatHasOnlyJustBegunToListen) {
  for (const auto& [deaf_surveys, expected] : {std::pair(5, "pass"), std::pair(1000, "unknown")}) {
    const v1::Report report =
        ReportOf(Bent([surveys = std::make_shared<int>(), deaf = deaf_surveys](
                          v1::PortFacts& port, v1::HostFacts&, bool) {
          port.mutable_wires(0)->set_lldp_listened_seconds(2 * ++*surveys);
          if (*surveys <= deaf) port.mutable_wires(0)->clear_neighbour();
        }));
    EXPECT_EQ(StatusOf(report, "cabling.neighbour"), expected);
    EXPECT_LT(report.duration_seconds(), 50);
  }
}

TEST(Cabling, OversubscriptionIsHeldToWhatIsExpected) {
  sim::Shape shape{.hosts = 16, .rails = 1, .hosts_per_leaf = 8, .spines = 4};
  EXPECT_THAT(ReportOf(ScenarioOf(MadeFabric(shape), "")).notes(),
              Contains(HasSubstr("up to 2:1")));
  shape.more_keys = "expect: {oversubscription: 1}";
  EXPECT_THAT(Findings(ReportOf(ScenarioOf(MadeFabric(shape), ""))),
              ElementsAre("oversubscription switch:leaf001,switch:leaf002"));
}

}  // namespace
}  // namespace railcheck
