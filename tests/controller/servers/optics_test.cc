// Modules and LLDP, as real NICs and switches give them.

#include <functional>
#include <string>

#include "absl/strings/str_cat.h"
#include "controller/topology/port_names.h"
#include "controller/topology/switch_index.h"
#include "gmock/gmock.h"
#include "tests/controller/bent_facts.h"

namespace railcheck {
namespace {

v1::Report ReportWithModule(const std::function<void(v1::Module&)>& change) {
  return ReportOf(Bent([=](v1::PortFacts& port, v1::HostFacts&, bool) {
    change(*port.mutable_wires(0)->mutable_module());
  }));
}

void DarkenLanes(v1::Module& module, bool off) {
  for (v1::Module::Lane& lane : *module.mutable_lanes()) {
    lane.set_rx_dbm(-40);
    lane.set_tx_dbm(-40);
    lane.set_off(off);
  }
}

TEST(ModuleStates, AModuleThatIsNotAtWorkIsNoDirtyFibre) {
  for (const bool powered : {false, true}) {
    const v1::Report report = ReportWithModule([=](v1::Module& module) {
      module.set_state(powered ? "ready" : "low-power");
      DarkenLanes(module, powered);
    });
    ASSERT_THAT(Findings(report), testing::ElementsAre("optic_power port:gpu001/0"));
    EXPECT_THAT(report.findings(0).summary(),
                testing::HasSubstr(powered ? "lanes turned off" : "module is not powered up"));
    EXPECT_THAT(report.findings(0).action(), testing::Not(testing::HasSubstr("fibre")));
  }
}

TEST(ModuleStates, LowThresholdsOfZeroGiveWayToAFloor) {
  for (const auto& [dbm, status] :
       {std::pair(-35, "fail"), {-25, "fail"}, {-5, "pass"}, {-40, "pass"}}) {
    const v1::Report report = ReportWithModule([level = dbm](v1::Module& module) {
      module.mutable_rx_limits()->set_low_alarm(-40);
      module.mutable_rx_limits()->set_low_warning(-40);
      module.mutable_lanes(1)->set_rx_dbm(level);
    });
    EXPECT_EQ(StatusOf(report, "optics.power"), status) << dbm;
  }
}

TEST(ModuleStates, WhatTheHardwareCannotShowIsNeitherAGapNorAPass) {
  const Bend hidden = [](v1::PortFacts& port, v1::HostFacts&, bool) {
    v1::WireFacts& wire = *port.mutable_wires(0);
    wire.clear_module();
    wire.clear_neighbour();
    for (const char* fact : {"module", "neighbour"}) {
      AddUnknown(wire.mutable_unknowns(), fact);
      wire.mutable_unknowns()->rbegin()->set_by_design(true);
    }
  };
  const Bend unmonitored = [](v1::PortFacts& port, v1::HostFacts&, bool) {
    port.mutable_wires(0)->mutable_module()->clear_lanes();
    port.mutable_wires(0)->mutable_module()->clear_temperature_c();
  };
  for (const Bend* bend : {&hidden, &unmonitored}) {
    sim::Scenario scenario = Bent(*bend, "", /*everywhere=*/true);
    scenario.request.set_profile("acceptance");
    const v1::Report report = ReportOf(scenario);
    EXPECT_EQ(report.verdict(), "pass");
    EXPECT_NE(StatusOf(report, "optics.power"), "pass");
    EXPECT_NE(StatusOf(report, "optics.temperature"), "pass");
    EXPECT_EQ(StatusOf(report, "cabling.neighbour") == "pass", bend == &unmonitored);
  }
}

int PanelNumberOf(const std::string& swp) { return std::stoi(swp.substr(3)); }

// SONiC counts lanes: the second port is Ethernet4.
std::string LaneNameOf(int panel) { return absl::StrCat("Ethernet", 4 * (panel - 1)); }

using PortAnnouncer = std::function<void(int panel, v1::Neighbour&)>;

// The cabling file has SONiC's names for the leaves' ports to hosts. `swapped_with` is a port whose
// cable has changed places with that of gpu003/0.
sim::Scenario OnSonicLeaves(const PortAnnouncer& announce, const std::string& swapped_with = "",
                            const std::string& more_keys = "") {
  v1::FabricSpec spec = AuditedPod(more_keys);
  for (v1::CableSpec& cable : *spec.mutable_cables()) {
    if (cable.a().node().starts_with("gpu"))
      cable.mutable_z()->set_port(LaneNameOf(PanelNumberOf(cable.z().port())));
  }
  sim::Scenario scenario = ScenarioOf(
      spec, swapped_with.empty() ? ""
                                 : absl::StrCat(R"({part: "port:gpu003/0", fault: swap, with: ")",
                                                swapped_with, "\"}"));
  const auto panel_of = [](const std::string& name) { return std::stoi(name.substr(8)) / 4 + 1; };
  scenario.on_answer = [=](HostId, v1::AgentMessage& message) {
    if (!message.has_surveyed()) return;
    for (v1::Surveyed::Rail& rail : *message.mutable_surveyed()->mutable_rails()) {
      v1::Neighbour& far = *rail.mutable_facts()->mutable_wires(0)->mutable_neighbour();
      announce(panel_of(far.port_id()), far);
    }
  };
  scenario.on_reading = [=](v1::SwitchFacts& facts) {
    for (v1::SwitchPort& port : *facts.mutable_ports()) {
      if (port.name().starts_with("Ethernet"))
        port.set_alias(absl::StrCat("etp", panel_of(port.name())));
    }
  };
  return scenario;
}

PortAnnouncer AnnounceAlias(const std::string& word, const std::string& description = "") {
  return [=](int panel, v1::Neighbour& far) {
    far.set_port_id(absl::StrCat(word, panel));
    far.set_port_description(description);
  };
}

TEST(PortAliases, AnAliasThatCannotBeMatchedIsUnverifiedAndNeverMiswired) {
  for (const char* word : {"etp", "Eth", ""}) {
    const v1::Report report = ReportOf(OnSonicLeaves(AnnounceAlias(word, "eth0")));
    EXPECT_THAT(Findings(report), testing::IsEmpty()) << word;
    EXPECT_EQ(StatusOf(report, "cabling.neighbour"), "unknown") << word;
  }
}

TEST(PortAliases, TheDescriptionNamesThePortWhereItCan) {
  const PortAnnouncer described = [](int panel, v1::Neighbour& far) {
    far.set_port_id("Uplink to S1");
    far.set_port_description(LaneNameOf(panel));
  };
  EXPECT_EQ(StatusOf(ReportOf(OnSonicLeaves(described)), "cabling.neighbour"), "pass");
  EXPECT_THAT(Findings(ReportOf(OnSonicLeaves(described, "port:gpu004/0"))),
              testing::ElementsAre("miswired port:gpu003/0,port:gpu004/0"));

  const v1::Report mixed = ReportOf(OnSonicLeaves([](int panel, v1::Neighbour& far) {
    far.set_port_id(absl::StrCat("etp", panel));
    far.set_port_description(panel == 2 ? "to a GPU server" : LaneNameOf(panel));
  }));
  EXPECT_THAT(Findings(mixed), testing::IsEmpty());
  EXPECT_EQ(StatusOf(mixed, "cabling.neighbour"), "unknown");
}

TEST(PortAliases, ASwapBetweenLeavesIsOneFindingWithoutAnyName) {
  EXPECT_THAT(Findings(ReportOf(OnSonicLeaves(AnnounceAlias("etp"), "port:gpu012/0"))),
              testing::ElementsAre("miswired port:gpu003/0,port:gpu012/0"));
}

TEST(PortAliases, ASwitchThatIsReadTellsWhatItsAliasesStandFor) {
  const std::string access = "switch_access: [{protocol: gnmi, platform: sonic}]";
  EXPECT_EQ(
      StatusOf(ReportOf(OnSonicLeaves(AnnounceAlias("etp"), "", access)), "cabling.neighbour"),
      "pass");
  EXPECT_THAT(Findings(ReportOf(OnSonicLeaves(AnnounceAlias("etp"), "port:gpu004/0", access))),
              testing::ElementsAre("miswired port:gpu003/0,port:gpu004/0"));
}

TEST(PortAliases, ABareNumberIsNotALanesName) {
  EXPECT_FALSE(IsIdOfPort("8", "Ethernet8"));
  EXPECT_TRUE(IsIdOfPort("8", "8") && IsIdOfPort("swp8", "8"));

  const Fabric fabric(AuditedPod());
  v1::SwitchReading reading;
  v1::SwitchFacts& leaf = *reading.add_switches();
  leaf.set_name("leaf001");
  for (int panel = 1; panel <= 8; ++panel) {
    v1::SwitchPort& port = *leaf.add_ports();
    port.set_name(LaneNameOf(panel));
    port.set_alias(absl::StrCat("etp", panel));
  }
  const SwitchIndex index(fabric, reading);
  const v1::SwitchPort* eighth = index.Find({fabric.FindSwitch("leaf001"), "8"});
  ASSERT_NE(eighth, nullptr);
  EXPECT_EQ(eighth->name(), "Ethernet28");
}

}  // namespace
}  // namespace railcheck
