// What a NIC's firmware keeps from its host: fresh counters, and the switch's LLDP frames.

#include <gmock/gmock.h>

#include <cmath>
#include <string>
#include <vector>

#include "sim/agents.h"
#include "tests/controller/workload_runs.h"

namespace railcheck {
namespace {

sim::Scenario OnFirmwareOf(const std::string& server, const std::string& profile,
                           const std::string& faults = "", int bond_members = 1) {
  sim::Scenario scenario =
      ScenarioOf(MadeFabric({.hosts = 8, .rails = 2, .spines = 0, .bond_members = bond_members}),
                 faults, profile);
  scenario.server = ServerNamed(server);
  return scenario;
}

// Of an idle port, whose FEC corrects 400 bits a second. `answered` is when the last answer came.
double BitsCorrectedUntil(const std::string& server, absl::Duration reread_after,
                          absl::Duration& answered) {
  const Fabric fabric(MadeFabric({.hosts = 2, .rails = 1, .spines = 0}));
  const sim::Network network(fabric, {}, 1, {}, ServerNamed(server));
  sim::Agents agents(network, 1, absl::ZeroDuration());
  v1::ControllerMessage order;
  order.mutable_survey()->add_rails();
  agents.Receive(0, order, absl::UnixEpoch());
  agents.TakeAnswers(agents.NextEvent());
  order.Clear();
  order.set_reread(true);
  agents.Receive(0, order, absl::UnixEpoch() + reread_after);
  answered = agents.NextEvent() - absl::UnixEpoch();
  const std::vector<sim::Agents::Answer> answers = agents.TakeAnswers(agents.NextEvent());
  const v1::WireFacts& wire = answers.at(0).second.reread().rails(0).facts().wires(0);
  double bits = 0;
  for (const v1::Counter& counter : wire.counters()) {
    if (counter.name() == "corrected_bits") bits += static_cast<double>(counter.value());
  }
  return bits;
}

TEST(StaleCounters, BroadcomsMoveOnceASecondAndItsAgentWaitsForThem) {
  const absl::Duration later = absl::Milliseconds(2500);
  absl::Duration answered;
  EXPECT_NEAR(BitsCorrectedUntil("connectx-ofed", later, answered), 1000, 1);
  EXPECT_EQ(answered, later + absl::Milliseconds(50));
  // Two or three refreshes have passed.
  EXPECT_NEAR(std::abs(BitsCorrectedUntil("thor2", later, answered) - 1000), 200, 1);
  EXPECT_EQ(answered, later + absl::Milliseconds(1050));
}

TEST(StaleCounters, StillShowABadLinkInAQuickRun) {
  ExpectOnlyFailure(
      RunOf(OnFirmwareOf("thor2", "quick", "{part: 'port:gpu003/1', fault: high_ber}")),
      "high_ber port:gpu003/1");
}

TEST(StaleCounters, LeaveABondTestedAsAWhole) {
  const v1::Report report = RunOf(OnFirmwareOf("thor2", "quick", "", /*bond_members=*/2));
  EXPECT_THAT(Findings(report), testing::IsEmpty()) << SummaryText(report);
  EXPECT_THAT(report.notes(), testing::Contains(testing::HasSubstr("tested only as a whole")));
}

TEST(FirmwareLldp, AnE810sAgentHidesTheSwitchAndMustGoBeforeADscpMap) {
  sim::Scenario scenario =
      OnFirmwareOf("e810", "acceptance", "{part: 'port:gpu003/1', fault: wrong_dscp}");
  int silent = 0;
  scenario.on_answer = [&](HostId /*host*/, v1::AgentMessage& message) {
    for (const v1::Surveyed::Rail& rail : message.surveyed().rails()) {
      for (const v1::Unknown& unknown : rail.facts().wires(0).unknowns()) {
        if (unknown.fact() != "neighbour") continue;
        ++silent;
        EXPECT_TRUE(unknown.by_design());
        EXPECT_THAT(unknown.reason(), testing::HasSubstr("firmware"));
      }
    }
  };
  const v1::Report report = RunOf(scenario);
  EXPECT_EQ(silent, 1);
  ASSERT_THAT(Findings(report), testing::ElementsAre("dscp port:gpu003/1")) << SummaryText(report);
  EXPECT_THAT(report.findings(0).action(),
              testing::HasSubstr("`ethtool --set-priv-flags rail1 fw-lldp-agent off`, then `dcb"));
}

}  // namespace
}  // namespace railcheck
