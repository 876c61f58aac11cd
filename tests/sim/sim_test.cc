#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "controller/report/summary_text.h"
#include "sim/fair_share.h"
#include "sim/faults_file.h"
#include "sim/switch_cpus.h"
#include "sim/traffic.h"
#include "tests/support/made_fabric.h"
#include "tests/support/reports.h"

namespace railcheck {

namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

v1::FabricSpec Small() {
  return MadeFabric({.hosts = 8, .rails = 1, .hosts_per_leaf = 4, .spines = 4});
}

TEST(FairRates, AreMaxMin) {
  const sim::Course both = {{0}, {1}};
  const sim::Course first = {{0}};
  const sim::Course second = {{1}};
  const auto rates = sim::FairRates({{&both, 100}, {&first, 100}, {&second, 100}, {&second, 1}},
                                    [](sim::WireId wire) { return wire == 0 ? 20.0 : 9.0; });
  EXPECT_THAT(rates, ElementsAre(DoubleNear(4, 1e-6), DoubleNear(16, 1e-6), DoubleNear(4, 1e-6),
                                 DoubleNear(1, 1e-6)));
}

TEST(Network, HashesLabelsOverTheLiveUplinks) {
  const Fabric fabric(Small());
  const sim::Network network(fabric, {{.part = Part::Uplink(0), .kind = sim::Fault::Kind::kDown}},
                             1);
  std::map<sim::WireId, int> counts;
  for (uint32_t label = 1; label <= 3000; ++label)
    ++counts[network.PacketCourse(0, 4, label)[1].wire];
  EXPECT_FALSE(counts.contains(network.UpwardWire(0)));
  ASSERT_EQ(counts.size(), 3);
  for (const auto& [wire, count] : counts) EXPECT_NEAR(count, 1000, 100);
}

TEST(Traffic, HasOnePercentOfNoiseAndRareOutliers) {
  const Fabric fabric(Small());
  const sim::Network network(fabric, {}, 1);
  sim::Chance chance(1);
  std::vector<double> medians;
  for (int i = 0; i < 20'000; ++i) {
    const sim::Attempt ping{.initiator = 0, .target = 1, .probe = v1::PROBE_WRITE_LAT};
    medians.push_back(sim::RunTurn(network, {fabric.spec().probe(), 0.2, 0.05}, {ping}, chance)
                          .attempts[0]
                          .seen.latency()
                          .p50_ns());
  }
  std::sort(medians.begin(), medians.end());
  const double middle = medians[10'000];
  EXPECT_NEAR(medians[16'830] / middle, 1.01, 0.001);  // One standard deviation.
  EXPECT_NEAR(
      std::count_if(medians.begin(), medians.end(), [&](double ns) { return ns > 1.5 * middle; }),
      20, 12);
}

TEST(Traffic, StallsWhenOnlyTheAcknowledgementsAreLost) {
  const Fabric fabric(Small());
  const sim::Network network(fabric,
                             {{.part = Part::Port(1),
                               .kind = sim::Fault::Kind::kBlackHole,
                               .direction = sim::Fault::Direction::kUp}},
                             1);
  sim::Chance chance(1);
  const sim::Attempt write{.initiator = 0, .target = 1, .probe = v1::PROBE_WRITE_BW};
  EXPECT_EQ(sim::RunTurn(network, {fabric.spec().probe(), 0.2, 0.05}, {write}, chance)
                .attempts[0]
                .seen.problem()
                .outcome(),
            v1::OUTCOME_STALLED);
}

TEST(SwitchCpus, AnswerNoFasterThanTheirLimit) {
  const Fabric fabric(Small());
  const sim::Network network(fabric, {}, 1);
  sim::SwitchCpus switches(network);
  sim::Chance chance(1);
  int answers = 0;
  for (int ms = 0; ms < 10'000; ++ms)
    answers += switches.Answer({0, 4, 7}, 2, absl::FromUnixMillis(ms), chance).empty() ? 0 : 1;
  EXPECT_NEAR(answers, 1020, 5);
}

TEST(Simulation, RepeatsWithItsSeedAndSaysThatItIsSimulated) {
  sim::Scenario scenario =
      ScenarioOf(Small(), R"({part: "port:gpu002/0", fault: loss, rate: 0.001})");
  const auto evidence = [&] { return sim::Simulate(scenario)->report.findings(0).DebugString(); };
  const std::string first = evidence();
  EXPECT_EQ(evidence(), first);
  ++scenario.seed;
  EXPECT_NE(evidence(), first);
  EXPECT_THAT(SummaryText(sim::Simulate(scenario)->report), HasSubstr("SIMULATED FAIL"));
}

TEST(FaultsFile, ErrorsGiveLineCauseAndFix) {
  const Fabric fabric(Small());
  const TempFolder folder;
  const std::pair<std::string, std::string> cases[] = {
      {R"({part: "port:gpu02/0", fault: down})", "did you mean 'port:gpu002/0'"},
      {R"({part: "port:gpu002/0.1", fault: down})", "has no part"},
      {R"({part: "port:gpu002/0", fault: slow})", "factor"},
      {R"({part: "port:gpu002/0", fault: slow, factor: 50})", "0.001 to 1"},
      {R"({part: "port:gpu002/0", fault: slow, factor: 0.5, rate: 0.1})",
       "belongs to a 'loss' fault"},
      {R"({part: "port:gpu002/0", fault: lost, rate: 0.1})", "did you mean 'loss'"},
      {R"({part: "port:gpu002/0", fault: delay, time: 30})", "unit"},
      {R"({part: "port:gpu002/0", fault: down, direction: up})", "both directions"},
      {R"({part: "switch:spine01", fault: blackhole, direction: up})", "all that it sends"},
      {R"({fault: down})", "part"}};
  for (const auto& [entry, words] : cases) {
    const std::string error =
        sim::LoadFaultsFile(folder.Write("faults.yaml", "# A comment.\n- " + entry), fabric)
            .status()
            .ToString();
    EXPECT_THAT(error, HasSubstr("faults.yaml:2: ")) << entry;
    EXPECT_THAT(error, HasSubstr(words));
  }
}

}  // namespace

}  // namespace railcheck
