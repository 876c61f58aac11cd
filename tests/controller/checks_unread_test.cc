// What a host could not read, or read only in part, never passes.

#include <gmock/gmock.h>

#include <functional>
#include <string>
#include <vector>

#include "tests/controller/bent_facts.h"

namespace railcheck {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Audit, AnUnknownCheckLeavesAcceptanceIncompleteAndSaysWhatToDo) {
  const Bend unprivileged = [](v1::PortFacts& port, v1::HostFacts&, bool) {
    port.mutable_wires(0)->clear_module();
    AddUnknown(port.mutable_wires(0)->mutable_unknowns(), "module", "CAP_NET_ADMIN");
  };
  sim::Scenario scenario = Bent(unprivileged, "", /*everywhere=*/true);
  EXPECT_EQ(ReportOf(scenario).verdict(), "pass");
  scenario.request.set_profile("acceptance");
  const v1::Report report = ReportOf(scenario);
  EXPECT_EQ(report.verdict(), "incomplete");
  EXPECT_THAT(report.gaps(),
              ElementsAre(AllOf(HasSubstr("CAP_NET_ADMIN"),
                                HasSubstr("skip_checks: [optics.power, optics.temperature]"))));
  EXPECT_EQ(StatusOf(report, "pcie.link"), "pass");

  scenario = Bent(unprivileged, "skip_checks: [optics, qos.enc]", /*everywhere=*/true);
  scenario.request.set_profile("acceptance");
  const v1::Report skipped = ReportOf(scenario);
  EXPECT_EQ(skipped.verdict(), "pass");
  EXPECT_EQ(StatusOf(skipped, "optics.power"), "skipped");
  EXPECT_THAT(skipped.notes(), Contains(HasSubstr("did you mean 'qos.ecn'")));
}

TEST(Audit, AnAgentWithoutFactsIsUnknown) {
  sim::Scenario scenario = ScenarioOf(AuditedPod(), "", "acceptance");
  scenario.on_answer = [](HostId host, v1::AgentMessage& message) {
    if (host == 0 && message.has_surveyed()) message.mutable_surveyed()->clear_host();
  };
  EXPECT_THAT(ReportOf(scenario).gaps(),
              ElementsAre(HasSubstr("at host gpu001: the agent is too old")));
}

TEST(Counters, UnreadableOnesAreUnknownAndHideNothingElse) {
  const v1::Report report = ReportOf(Bent([](v1::PortFacts& port, v1::HostFacts&, bool) {
    port.mutable_wires(0)->clear_counters();
    AddUnknown(port.mutable_unknowns(), "counters");
    port.set_firmware("1.0");
  }));
  EXPECT_EQ(StatusOf(report, "counters.errors"), "unknown");
  EXPECT_THAT(Findings(report), ElementsAre("firmware port:gpu001/0"));
}

TEST(Audit, WhatIsPartlyUnreadIsNeverPassed) {
  const v1::Report report = ReportOf(Bent([](v1::PortFacts& port, v1::HostFacts&, bool at_end) {
    if (at_end) AddUnknown(port.mutable_unknowns(), "counters.symbol_errors");
    AddUnknown(port.mutable_unknowns(), "aer_correctable");
    AddUnknown(port.mutable_wires(0)->mutable_unknowns(), "priority_of_dscp");
    auto& counters = *port.mutable_wires(0)->mutable_counters();
    for (int i = counters.size() - 1; i >= 0; --i) {
      if (counters[i].name().starts_with("sent_bytes_priority_")) counters.DeleteSubrange(i, 1);
    }
    port.mutable_wires(0)->set_link_downs(at_end ? 0 : 2);
  }));
  for (const char* check :
       {"counters.errors", "pcie.aer", "qos.dscp", "qos.priority", "link.flaps"})
    EXPECT_EQ(StatusOf(report, check), "unknown") << check;
  const v1::Report bare = ReportOf(Bent([](v1::PortFacts& port, v1::HostFacts&, bool) {
    port.clear_wires();
    AddUnknown(port.mutable_unknowns(), "wires");
  }));
  for (const char* check : {"qos.pfc", "qos.priority", "optics.power", "link.flaps", "counters.ber",
                            "cabling.neighbour"})
    EXPECT_EQ(StatusOf(bare, check), "unknown") << check;
}

std::string StatusWith(const Bend& bend, const std::string& check,
                       const std::string& more_keys = "") {
  return StatusOf(ReportOf(Bent(bend, more_keys)), check);
}

v1::Module& ModuleOf(v1::PortFacts& port) { return *port.mutable_wires(0)->mutable_module(); }

TEST(Unread, ABridgeAboveAGpuLeavesAcsUnknownAndNamesThePrivilege) {
  sim::Scenario scenario = Bent([](v1::PortFacts&, v1::HostFacts& host, bool) {
    AddUnknown(host.mutable_unknowns(), "acs_redirects", "CAP_SYS_ADMIN");
  });
  scenario.request.set_profile("acceptance");
  const v1::Report report = ReportOf(scenario);
  EXPECT_EQ(report.verdict(), "incomplete");
  EXPECT_THAT(report.gaps(),
              ElementsAre(AllOf(HasSubstr("lacks CAP_SYS_ADMIN"), HasSubstr("[pcie.acs]"))));
  scenario.faults = {{.part = Part::Port(0), .kind = sim::Fault::Kind::kAcs}};
  EXPECT_THAT(Findings(ReportOf(scenario)), ElementsAre("pcie_acs port:gpu001/0"));
}

TEST(Unread, APciFunctionThatMayBeAGpuNeitherPassesNorFails) {
  const v1::Report report = ReportOf(Bent([](v1::PortFacts&, v1::HostFacts& host, bool) {
    host.mutable_gpus()->RemoveLast();
    AddUnknown(host.mutable_unknowns(), "gpus");
  }));
  for (const char* check : {"gpu.count", "gpu.affinity", "pcie.acs"})
    EXPECT_EQ(StatusOf(report, check), "unknown") << check;
}

TEST(Unread, AModuleThatIsNotReadAgainCanFailButNotPass) {
  for (const bool in_part : {false, true}) {
    sim::Scenario scenario = Bent([=](v1::PortFacts& port, v1::HostFacts&, bool at_end) {
      if (!at_end) return;
      ModuleOf(port).clear_lanes();
      ModuleOf(port).clear_temperature_limits();
      if (!in_part) port.mutable_wires(0)->clear_module();
      AddUnknown(port.mutable_wires(0)->mutable_unknowns(), "module");
    });
    const v1::Report report = ReportOf(scenario);
    EXPECT_THAT(
        report.notes(),
        Contains(HasSubstr("optics.power, optics.temperature at gpu001/0: it cannot be read")));
    scenario.faults = {{.part = Part::Port(0), .kind = sim::Fault::Kind::kHotOptic}};
    EXPECT_THAT(Findings(ReportOf(scenario)), ElementsAre("optic_temperature port:gpu001/0"));
  }
}

TEST(Unread, OneDirectionOfLightDoesNotPassForBoth) {
  const std::function<void(v1::Module&)> kLacks[] = {
      [](v1::Module& module) { module.clear_rx_limits(); },
      [](v1::Module& module) { module.clear_tx_limits(); },
      [](v1::Module& module) {
        for (v1::Module::Lane& lane : *module.mutable_lanes()) lane.set_rx_dbm(-40);
      }};
  for (const auto& lack : kLacks) {
    EXPECT_EQ(StatusWith([&](v1::PortFacts& port, v1::HostFacts&, bool) { lack(ModuleOf(port)); },
                         "optics.power"),
              "unknown");
  }
}

TEST(Unread, ACounterNeedsBothItsReadings) {
  for (const bool only_at_end : {false, true}) {
    EXPECT_EQ(StatusWith(
                  [=](v1::PortFacts& port, v1::HostFacts&, bool at_end) {
                    if (at_end == only_at_end) AddCounter(port, "uncorrected_blocks", 7);
                  },
                  "counters.errors"),
              "unknown");
  }
  const v1::Report gone = ReportOf(Bent([](v1::PortFacts& port, v1::HostFacts&, bool at_end) {
    AddCounter(port, "crc_errors", 0);
    if (at_end) port.clear_wires();
  }));
  for (const char* check : {"counters.errors", "counters.discards", "optics.temperature"})
    EXPECT_EQ(StatusOf(gone, check), "unknown") << check;
}

TEST(Unread, OneFactOfSeveralLeavesItsCheckUnknown) {
  const v1::Report report =
      ReportOf(Bent([](v1::PortFacts& port, v1::HostFacts& host, bool at_end) {
        port.mutable_ip()->clear_mtu();
        AddUnknown(port.mutable_unknowns(), "mtu");
        port.clear_default_route();
        host.mutable_sysctls()->erase("net.core.wmem_max");
        AddUnknown(host.mutable_unknowns(), "sysctls");
        AddUnknown(port.mutable_wires(0)->mutable_unknowns(), "counters.uncorrected_blocks");
        port.mutable_pcie()->set_aer_correctable(at_end ? 0 : 4);
      }));
  for (const char* check :
       {"link.mtu", "system.management", "system.socket_buffers", "counters.errors", "pcie.aer"})
    EXPECT_EQ(StatusOf(report, check), "unknown") << check;
}

TEST(Unread, OneMemberDoesNotPassForItsBond) {
  sim::Scenario scenario = Bent([](v1::PortFacts& port, v1::HostFacts&, bool) {
    port.mutable_wires(1)->clear_up();
    AddUnknown(port.mutable_wires(1)->mutable_unknowns(), "counters");
  });
  scenario.built = MadeFabric({.hosts = 4, .rails = 1, .spines = 0, .bond_members = 2});
  const v1::Report report = ReportOf(scenario);
  for (const char* check : {"link.bond", "qos.priority"})
    EXPECT_EQ(StatusOf(report, check), "unknown") << check;
}

TEST(Unread, AWarningHidesNothing) {
  const v1::Report report = ReportOf(Bent([](v1::PortFacts& port, v1::HostFacts&, bool at_end) {
    port.mutable_pcie()->mutable_bridges(1)->set_speed_gts(16);
    port.mutable_pcie()->mutable_bridges(2)->clear_width();
    AddUnknown(port.mutable_unknowns(), "width");
    port.mutable_pcie()->set_aer_uncorrectable(1);
    if (at_end) AddUnknown(port.mutable_unknowns(), "aer_uncorrectable");
    port.mutable_wires(0)->set_link_downs(50);
    if (at_end) port.mutable_wires(0)->clear_link_downs();
    AddCounter(port, "crc_errors", at_end ? 40 : 0);
    AddUnknown(port.mutable_unknowns(), "counters.uncorrected_blocks");
  }));
  std::vector<std::string> warned;
  for (const auto& finding : report.findings())
    warned.insert(warned.end(), finding.checks().begin(), finding.checks().end());
  for (const char* check : {"pcie.link", "pcie.aer", "link.flaps", "counters.errors"}) {
    EXPECT_EQ(StatusOf(report, check), "unknown") << check;
    EXPECT_THAT(warned, Contains(check));
  }
}

TEST(Unread, HardwareOfAnUnknownModelIsNotItsOwnMajority) {
  const Bend nameless = [](v1::PortFacts& port, v1::HostFacts& host, bool) {
    host.clear_model();
    AddUnknown(host.mutable_unknowns(), "model");
    port.clear_board_id();
    AddUnknown(port.mutable_unknowns(), "board_id");
  };
  const v1::Report report = ReportOf(Bent(nameless));
  for (const char* check : {"firmware.nic", "firmware.kernel", "firmware.driver", "gpu.count"})
    EXPECT_EQ(StatusOf(report, check), "unknown") << check;
  EXPECT_EQ(StatusWith(nameless, "firmware.kernel", "expect: {kernel: 6.8.0}"), "pass");
  EXPECT_EQ(StatusOf(ReportOf(Bent(nameless, "", /*everywhere=*/true)), "firmware.kernel"), "pass");
}

}  // namespace
}  // namespace railcheck
