// Shared PCIe links, ACS by layout, and the GPUs' own links.
#include <gmock/gmock.h>

#include <functional>
#include <string>

#include "controller/report/summary_text.h"
#include "tests/controller/bent_facts.h"

namespace railcheck {
namespace {

class PcieTreeTest : public testing::Test {
 protected:
  using Change = std::function<void(v1::Surveyed&, bool at_end)>;

  static constexpr sim::PcieKind kOneSwitch = {.rails_per_link = 2};
  static constexpr sim::PcieKind kOneCard = {.rails_per_link = 2, .one_card = true};

  static sim::Scenario Plan(const std::string& profile, sim::PcieKind pcie = {},
                            const std::string& faults = "", const std::string& shared = "",
                            int hosts = 16) {
    sim::Scenario scenario = ScenarioOf(
        MadeFabric({.hosts = hosts,
                    .rails = 2,
                    .hosts_per_leaf = 8,
                    .spines = 8,
                    .more_keys = "expect: {firmware: '*', shared_pcie: [" + shared + "]}"}),
        faults, profile);
    if (profile == "handover") scenario.request.set_duration_seconds(60);
    scenario.server.pcie = pcie;
    return scenario;
  }

  // Changes what the first `hosts` hosts say.
  static v1::Report Simulated(sim::Scenario scenario, const Change& change = nullptr,
                              int hosts = 1) {
    scenario.on_answer = [&](HostId host, v1::AgentMessage& message) {
      if (!change || host >= hosts) return;
      if (message.has_surveyed()) change(*message.mutable_surveyed(), false);
      if (message.has_reread()) change(*message.mutable_reread(), true);
    };
    return ReportOf(scenario);
  }

  static double BusGbps(const v1::Report& report) {
    for (const v1::WorkloadResult& workload : report.workloads()) {
      if (workload.pattern() == "allreduce") return workload.figures().at("bus_gbps");
    }
    return 0;
  }

  static void ExpectPortsAtLineRate(const v1::Report& report) {
    for (const v1::PortSummary& port : report.ports()) {
      EXPECT_THAT(port.verdict(), testing::AnyOf("pass", "warn"));
      EXPECT_GT(port.write_send_gbps(), 370);
    }
  }

  // Gives the first GPU the facts of its own link, below the first NIC's switch.
  static v1::PciDevice& GpuPcie(v1::Surveyed& survey) {
    v1::Gpu& gpu = *survey.mutable_host()->mutable_gpus(0);
    v1::PciDevice& pcie = *gpu.mutable_pcie() = survey.rails(0).facts().pcie();
    pcie.set_address(gpu.pci_address());
    pcie.mutable_bridges(0)->set_address(gpu.bridges(0));
    return pcie;
  }

  static void SetAcs(v1::PciDevice& bridge, uint32_t control) {
    bridge.set_acs_control(control);
    bridge.set_acs_redirect((control & 0xc) != 0);
  }

  static void SetGpuAcs(v1::Surveyed& survey, uint32_t control) {
    SetAcs(*GpuPcie(survey).mutable_bridges(0), control);
    v1::Gpu& gpu = *survey.mutable_host()->mutable_gpus(0);
    if (control != 0) gpu.add_acs_redirects(gpu.bridges(0));
  }

  static void AsGuest(v1::Surveyed& survey, bool /*at_end*/) {
    for (v1::Surveyed::Rail& rail : *survey.mutable_rails()) {
      rail.mutable_facts()->mutable_pcie()->Clear();
      for (const char* fact :
           {"width", "speed_gts", "bridges", "aer_uncorrectable", "acs_redirect"}) {
        v1::Unknown& unknown = *rail.mutable_facts()->add_unknowns();
        unknown.set_fact(fact);
        unknown.set_reason("a guest does not see it");
        unknown.set_by_design(true);
      }
    }
    for (v1::Gpu& gpu : *survey.mutable_host()->mutable_gpus()) gpu.clear_bridges();
  }
};

TEST_F(PcieTreeTest, NicsAndGpusUnderOneSwitchPassWithANote) {
  // With eight hosts, the only two leaves serve the same PCIe links.
  for (const int hosts : {16, 8}) {
    const v1::Report report = Simulated(Plan("handover", kOneSwitch, "", "", hosts));
    EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
    EXPECT_THAT(report.notes(),
                testing::Contains(testing::HasSubstr("GPU traffic does not cross it")));
    ExpectPortsAtLineRate(report);
    EXPECT_NEAR(BusGbps(report), 200, 15);
  }
}

TEST_F(PcieTreeTest, TwoPortsOfOneCardAreOneFindingAndBothPass) {
  const v1::Report report = Simulated(Plan("acceptance", kOneCard));
  EXPECT_THAT(Findings(report),
              testing::ElementsAre(testing::StartsWith("pcie_shared host:gpu001,")))
      << SummaryText(report);
  EXPECT_THAT(report.findings(0).action(), testing::HasSubstr("shared_pcie: [{rails: [0, 1]}]"));
  EXPECT_EQ(report.verdict(), "fail");
  ExpectPortsAtLineRate(report);

  const v1::Report allowed = Simulated(Plan("handover", kOneCard, "", "{rails: [0, 1]}"));
  EXPECT_EQ(allowed.verdict(), "pass") << SummaryText(allowed);
  EXPECT_THAT(allowed.notes(),
              testing::Contains(testing::HasSubstr("`expect.shared_pcie` allows")));
}

TEST_F(PcieTreeTest, TheCapHidesNoSlowCable) {
  const v1::Report report = Simulated(
      Plan("acceptance", kOneSwitch, R"({part: "port:gpu003/1", fault: slow, factor: 0.8})"));
  EXPECT_THAT(Findings(report), testing::ElementsAre("low_bandwidth port:gpu003/1"));
}

TEST_F(PcieTreeTest, ALinkThatTrainedTooLowForBothPortsFailsWhateverIsExpected) {
  const v1::Report report =
      Simulated(Plan("quick", kOneSwitch, "", "{rails: [0, 1]}"), [](v1::Surveyed& survey, bool) {
        for (v1::Surveyed::Rail& rail : *survey.mutable_rails()) {
          for (const int bridge : {1, 2})
            rail.mutable_facts()->mutable_pcie()->mutable_bridges(bridge)->set_max_speed_gts(64);
        }
      });
  EXPECT_THAT(Findings(report), testing::ElementsAre("pcie_link port:gpu001/0,port:gpu001/1"));
}

TEST_F(PcieTreeTest, AGuestTakesTheCapFromTheFileAndPassesNoCheckOfItsTree) {
  const std::string link = "{rails: [0, 1], generation: 5, width: x16}";
  const v1::Report report = Simulated(Plan("acceptance", kOneSwitch, "", link), AsGuest, 16);
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  ExpectPortsAtLineRate(report);
  for (const char* check : {"pcie.link", "pcie.aer", "pcie.acs", "pcie.shared", "gpu.affinity"})
    EXPECT_NE(StatusOf(report, check), "pass") << check;
  // Hosts that see their trees are not slowed down by the file's word.
  EXPECT_GT(BusGbps(Simulated(Plan("acceptance", {}, "", link))), 340);
}

TEST_F(PcieTreeTest, DataDirectNeedsAcsOn) {
  const auto with = [](uint32_t of_dma, uint32_t of_gpu, uint32_t of_root) {
    return Simulated(Plan("quick"), [=](v1::Surveyed& survey, bool) {
      SetGpuAcs(survey, of_gpu);
      v1::PortFacts& port = *survey.mutable_rails(0)->mutable_facts();
      v1::PciDevice& function = *port.mutable_dma_function() = port.pcie();
      SetAcs(*function.mutable_bridges(0), of_dma);
      SetAcs(*function.mutable_bridges(2), of_root);
      for (v1::PciDevice& bridge : *port.mutable_pcie()->mutable_bridges())
        bridge.mutable_address()->front() = 'f';
    });
  };
  const v1::Report right = with(0x19, 0x15, 0x1c);
  EXPECT_EQ(StatusOf(right, "pcie.acs"), "pass");
  EXPECT_EQ(StatusOf(right, "gpu.affinity"), "pass");
  const v1::Report off = with(0, 0, 0);
  ASSERT_THAT(Findings(off), testing::ElementsAre("pcie_acs port:gpu001/0"));
  EXPECT_THAT(off.findings(0).action(),
              testing::HasSubstr("setpci -s 0000:00:00.0 ECAP_ACS+0x6.w=001c; "
                                 "setpci -s 0000:02:00.0 ECAP_ACS+0x6.w=0019; "
                                 "setpci -s 0000:03:00.0 ECAP_ACS+0x6.w=0015"));
}

TEST_F(PcieTreeTest, DataDirectBypassesTheLinkOfATwoPortCard) {
  const Change one_gpu = [](v1::Surveyed& survey, bool) {
    survey.mutable_host()->mutable_gpus()->RemoveLast();
    const v1::PciDevice function = survey.rails(0).facts().pcie();
    for (v1::Surveyed::Rail& rail : *survey.mutable_rails()) {
      *rail.mutable_facts()->mutable_dma_function() = function;
      for (v1::PciDevice& bridge : *rail.mutable_facts()->mutable_pcie()->mutable_bridges())
        bridge.mutable_address()->front() = 'f';
    }
  };
  const v1::Report report = Simulated(Plan("quick", kOneCard), one_gpu, 16);
  EXPECT_EQ(StatusOf(report, "pcie.shared"), "pass") << SummaryText(report);
  EXPECT_THAT(report.notes(),
              testing::Contains(testing::HasSubstr("GPU traffic does not cross it")));
}

TEST_F(PcieTreeTest, AHostOfGuestsNeedsTranslatedRequestsAndAts) {
  const auto with = [](uint32_t control, bool ats) {
    return Simulated(Plan("quick"), [=](v1::Surveyed& survey, bool) {
      SetGpuAcs(survey, 0x1d);
      v1::PciDevice& nic = *survey.mutable_rails(0)->mutable_facts()->mutable_pcie();
      SetAcs(*nic.mutable_bridges(0), control);
      nic.set_ats_enabled(ats);
    });
  };
  EXPECT_EQ(StatusOf(with(0x5d, true), "pcie.acs"), "pass");
  EXPECT_EQ(StatusOf(with(0x1d, true), "pcie.acs"), "fail");
  const v1::Report report = with(0x5d, false);
  ASSERT_THAT(Findings(report), testing::ElementsAre("pcie_acs port:gpu001/0"));
  EXPECT_THAT(report.findings(0).action(),
              testing::AllOf(testing::HasSubstr("ATS_ENABLED=1"), testing::HasSubstr(".w=005d")));
}

TEST_F(PcieTreeTest, AGpusSpeedCountsOnlyWhereItsProbesFellShort) {
  const Change slow = [](v1::Surveyed& survey, bool) { GpuPcie(survey).set_speed_gts(8); };
  const v1::Report idle = Simulated(Plan("quick"), slow);
  EXPECT_EQ(idle.verdict(), "pass");
  EXPECT_NE(StatusOf(idle, "gpu.link"), "pass");
  EXPECT_THAT(idle.notes(),
              testing::Contains(testing::HasSubstr("an idle GPU slows its PCIe link")));
  EXPECT_EQ(StatusOf(Simulated(Plan("acceptance"), slow), "gpu.link"), "pass");
  const v1::Report report = Simulated(
      Plan("acceptance", {}, R"({part: "port:gpu001/0", fault: slow_gpu, factor: 0.25})"), slow);
  // As that kind, only probes from GPU memory can end it.
  ASSERT_THAT(Findings(report), testing::ElementsAre("gpu_path host:gpu001"));
  EXPECT_THAT(report.findings(0).summary(), testing::HasSubstr("Gen3 of Gen5"));
}

TEST_F(PcieTreeTest, AGpusWidthAndErrorsAlwaysCount) {
  EXPECT_THAT(Findings(Simulated(Plan("quick"),
                                 [](v1::Surveyed& survey, bool) { GpuPcie(survey).set_width(8); })),
              testing::ElementsAre("gpu_pcie_link host:gpu001"));
  EXPECT_THAT(Findings(Simulated(Plan("quick"),
                                 [](v1::Surveyed& survey, bool at_end) {
                                   GpuPcie(survey).set_aer_uncorrectable(at_end ? 2 : 0);
                                 })),
              testing::ElementsAre("gpu_pcie_errors host:gpu001"));
}

}  // namespace
}  // namespace railcheck
