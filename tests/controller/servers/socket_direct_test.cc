// Ports that have two PCI functions, each with a link that carries half.
#include <gmock/gmock.h>

#include <functional>
#include <string>

#include "controller/report/summary_text.h"
#include "tests/support/made_fabric.h"
#include "tests/support/reports.h"

namespace railcheck {
namespace {

class SocketDirectRun : public testing::Test {
 protected:
  static constexpr sim::PcieKind kOnePortCards = {.socket_direct = true};
  static constexpr sim::PcieKind kTwoPortCard = {
      .rails_per_link = 2, .one_card = true, .socket_direct = true};

  static v1::Report Accept(sim::PcieKind pcie, const std::string& faults = "",
                           const std::function<void(HostId, v1::Surveyed&)>& change = nullptr) {
    sim::Scenario scenario = ScenarioOf(
        MadeFabric({.hosts = 8,
                    .rails = 2,
                    .hosts_per_leaf = 8,
                    .spines = 8,
                    .more_keys = "expect: {pcie_width: x16}\nskip_checks: [uplinks.each]"}),
        faults, "acceptance");
    scenario.server.pcie = pcie;
    scenario.on_answer = [&](HostId host, v1::AgentMessage& message) {
      if (change && message.has_surveyed()) change(host, *message.mutable_surveyed());
      if (change && message.has_reread()) change(host, *message.mutable_reread());
    };
    return sim::Simulate(scenario).value().report;
  }
};

TEST_F(SocketDirectRun, PassesOnTheSum) {
  const v1::Report report = Accept(kOnePortCards);
  EXPECT_EQ(report.verdict(), "pass") << SummaryText(report);
  EXPECT_THAT(Findings(report), testing::IsEmpty());
  for (const v1::PortSummary& port : report.ports()) EXPECT_GT(port.write_send_gbps(), 370);
}

TEST_F(SocketDirectRun, StillFindsASlowCable) {
  EXPECT_THAT(
      Findings(Accept(kOnePortCards, R"({part: "port:gpu003/1", fault: slow, factor: 0.8})")),
      testing::ElementsAre("low_bandwidth port:gpu003/1"));
}

TEST_F(SocketDirectRun, JudgesTheSecondLinkToo) {
  const v1::Report report = Accept(kOnePortCards, "", [](HostId host, v1::Surveyed& survey) {
    if (host != 0) return;
    survey.mutable_rails(0)->mutable_facts()->mutable_other_functions(0)->mutable_pcie()->set_width(
        4);
  });
  EXPECT_THAT(Findings(report), testing::ElementsAre("pcie_link port:gpu001/0"));
}

TEST_F(SocketDirectRun, TwoPortsOverfillTheLinksByDesignOnlyOnAGb10) {
  EXPECT_THAT(Findings(Accept(kTwoPortCard)),
              testing::ElementsAre(testing::StartsWith("pcie_shared")));
  const v1::Report spark = Accept(kTwoPortCard, "", [](HostId, v1::Surveyed& survey) {
    for (v1::Gpu& gpu : *survey.mutable_host()->mutable_gpus()) gpu.set_device_id(0x2e12);
  });
  EXPECT_EQ(spark.verdict(), "pass") << SummaryText(spark);
  EXPECT_THAT(spark.notes(), testing::Contains(testing::HasSubstr("as on every GB10")));
}

}  // namespace
}  // namespace railcheck
