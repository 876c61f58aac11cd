#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <map>
#include <numeric>
#include <set>

#include "controller/model/wire.h"
#include "controller/paths/round_builder.h"
#include "controller/stages/estimate.h"
#include "controller/stages/patterns.h"
#include "controller/stages/profiles.h"
#include "tests/support/made_fabric.h"

namespace railcheck {

namespace {

using ::testing::HasSubstr;

// From 2 to 13 hosts, which may lack rails, on up to 5 rails in one or two planes.
Fabric AnyFabric() {
  const auto pick = [](int least, int most) {
    return *rc::gen::resize(100, rc::gen::inRange(least, most + 1));
  };
  const int hosts = pick(2, 13);
  const int rails = pick(1, 5);
  const int second_plane = pick(1, rails);
  const bool ragged = pick(0, 1) == 1;
  v1::FabricSpec spec;
  spec.set_uplink_bps(400e9);
  for (int rail = 0; rail < rails; ++rail) spec.add_plane_of_rail(rail < second_plane ? 0 : 1);
  for (int i = 0; i < hosts; ++i) {
    v1::HostSpec& host = *spec.add_hosts();
    host.set_name("gpu" + std::to_string(i));
    for (int rail = 0; rail < rails; ++rail) {
      if (ragged && pick(0, 3) == 0) continue;
      v1::PortSpec& port = *host.add_ports();
      port.set_rail(rail);
      port.set_link_bps(400e9);
      port.set_rate_bps(400e9);
    }
  }
  return Fabric(spec);
}

std::vector<PortId> AllPorts(const Fabric& fabric) {
  std::vector<PortId> ports(fabric.ports().size());
  std::iota(ports.begin(), ports.end(), 0);
  return ports;
}

// Also checks what every schedule promises of a round.
std::multiset<PortPair> PairsOf(const Fabric& fabric, const Schedule& schedule) {
  std::multiset<PortPair> all;
  for (int round = 0; round < schedule.rounds; ++round) {
    std::set<PortId> senders;
    std::set<PortId> receivers;
    for (const PortPair& pair : schedule.pairs(round)) {
      RC_ASSERT(senders.insert(pair.first).second);
      RC_ASSERT(receivers.insert(pair.second).second);
      RC_ASSERT(fabric.port(pair.first).host != fabric.port(pair.second).host);
      RC_ASSERT(fabric.port(pair.first).plane == fabric.port(pair.second).plane);
      all.insert(pair);
    }
  }
  return all;
}

std::multiset<PortPair> Wanted(const Fabric& fabric, bool same_rail) {
  std::multiset<PortPair> wanted;
  for (const PortId a : AllPorts(fabric)) {
    for (const PortId b : AllPorts(fabric)) {
      const Port& src = fabric.port(a);
      const Port& dst = fabric.port(b);
      if (src.host != dst.host && (same_rail ? src.rail == dst.rail : src.plane == dst.plane))
        wanted.emplace(a, b);
    }
  }
  return wanted;
}

// A failure prints its case, and the seed that repeats it.
template <typename Property>
void ExpectAlways(Property property) {
  for (int i = 0; i < 5; ++i) ASSERT_TRUE(rc::check(property));
}

TEST(Patterns, PerRailPlansEveryOrderedPairOnce) {
  ExpectAlways([] {
    const Fabric fabric = AnyFabric();
    const Schedule schedule = kPerRailPattern.schedule(fabric, AllPorts(fabric));
    RC_ASSERT(PairsOf(fabric, schedule) == Wanted(fabric, /*same_rail=*/true));
    RC_ASSERT(schedule.rounds < std::ssize(fabric.hosts()));
  });
}

TEST(Patterns, AllPairsPlansEveryOrderedPairOnce) {
  ExpectAlways([] {
    const Fabric fabric = AnyFabric();
    const Schedule schedule = kAllPairsPattern.schedule(fabric, AllPorts(fabric));
    RC_ASSERT(PairsOf(fabric, schedule) == Wanted(fabric, /*same_rail=*/false));
    RC_ASSERT(schedule.rounds <= std::max<int>(0, std::ssize(fabric.ports()) - 1));
  });
}

TEST(Patterns, CrossRailTakesEachPortToEveryOtherRailOnce) {
  ExpectAlways([] {
    const Fabric fabric = AnyFabric();
    std::multiset<std::pair<PortId, int>> planned;
    for (const PortPair& pair :
         PairsOf(fabric, kCrossRailPattern.schedule(fabric, AllPorts(fabric))))
      planned.emplace(pair.first, fabric.port(pair.second).rail);
    std::multiset<std::pair<PortId, int>> wanted;
    for (const PortPair& pair : Wanted(fabric, /*same_rail=*/false)) {
      const std::pair key(pair.first, fabric.port(pair.second).rail);
      if (key.second != fabric.port(pair.first).rail && !wanted.contains(key)) wanted.insert(key);
    }
    RC_ASSERT(planned == wanted);
  });
}

TEST(Patterns, LineRateGivesEachPortTwoPartnersOneDirectionAtATime) {
  ExpectAlways([] {
    const Fabric fabric = AnyFabric();
    const Schedule schedule = kLineRatePattern.schedule(fabric, AllPorts(fabric));
    for (int round = 0; round < schedule.rounds; ++round) {
      std::set<PortId> busy;
      for (const PortPair& pair : schedule.pairs(round))
        RC_ASSERT(busy.insert(pair.first).second && busy.insert(pair.second).second);
    }
    const std::multiset<PortPair> planned = PairsOf(fabric, schedule);
    std::map<PortId, int> partners;
    for (const PortPair& pair : planned) {
      RC_ASSERT(planned.count(pair) == 1U && planned.count({pair.second, pair.first}) == 1U);
      ++partners[pair.first];
    }
    std::map<PortId, int> possible;
    for (const PortPair& pair : Wanted(fabric, /*same_rail=*/true)) ++possible[pair.first];
    for (const PortId port : AllPorts(fabric))
      RC_ASSERT(partners[port] >= std::min(2, possible[port]));
  });
}

TEST(Rounds, ALatencyTurnHasAPortInOnePairAndNoBandwidthProbe) {
  ExpectAlways([] {
    const Fabric fabric = AnyFabric();
    const Schedule schedule = kAllPairsPattern.schedule(fabric, AllPorts(fabric));
    for (int i = 0; i < schedule.rounds; ++i) {
      const Round round = ScreeningRound(fabric, schedule.pairs(i),
                                         {v1::PROBE_WRITE_LAT, v1::PROBE_WRITE_BW}, {}, 1);
      RC_ASSERT(round.flows.size() == 2 * round.connections.size());
      std::map<int, v1::Probe> probes;
      std::set<std::pair<int, PortId>> busy;
      for (const Flow& flow : round.flows) {
        RC_ASSERT(flow.turn <= 3);
        RC_ASSERT(probes.emplace(flow.turn, flow.probe).first->second == flow.probe);
        if (IsBandwidth(flow.probe)) continue;
        RC_ASSERT(busy.emplace(flow.turn, round.ConnectionOf(flow).src).second);
        RC_ASSERT(busy.emplace(flow.turn, round.ConnectionOf(flow).dst).second);
      }
    }
  });
}

TEST(Patterns, LineRateKeepsToLeafMates) {
  const Fabric fabric(MadeFabric({.hosts = 14, .rails = 2, .hosts_per_leaf = 5, .spines = 2}));
  const Schedule schedule = kLineRatePattern.schedule(fabric, AllPorts(fabric));
  ASSERT_GE(schedule.rounds, 4);
  for (int round = 0; round < schedule.rounds; ++round) {
    for (const PortPair& pair : schedule.pairs(round))
      EXPECT_EQ(fabric.UplinkHops(pair.first, pair.second), 0);
  }
}

TEST(Plan, CountsTheReferenceFabricsPairsAndRounds) {
  const Fabric fabric(MadeFabric({}));
  const Scope scope = *Scope::Select(fabric, "", "");
  const v1::Profile profile = *FindProfile(fabric.spec(), "acceptance");
  const std::vector<StageEstimate> stages = EstimateStages(fabric, scope, profile);
  EXPECT_EQ(stages[1].uplinks, 4096);
  EXPECT_EQ(stages[2].rounds, 511);
  // GPU memory: the pairs of line_rate, with one probe of its four.
  EXPECT_EQ(stages.back().pairs, stages[0].pairs);
  EXPECT_GT(stages.back().seconds, 0);
  EXPECT_LT(stages.back().seconds, stages[0].seconds);
  EXPECT_EQ(stages[2].pairs, 8 * 512 * 511);
  EXPECT_EQ(CountPairs(fabric, scope, profile), 8 * 512 * 511 + 4096 * 7);
}

TEST(Plan, WrongSelectionsSayWhatIsWrong) {
  const Fabric fabric(
      FabricFrom("hosts: gpu[1-4]\nrails: [a, b]\nlink_speed: 400G\nexclude: [gpu4]"));
  EXPECT_THAT(Scope::Select(fabric, "gpu[1-5]", "").status().ToString(), HasSubstr("gpu5"));
  EXPECT_THAT(Scope::Select(fabric, "gpu4", "").status().ToString(), HasSubstr("exclude"));
  EXPECT_THAT(Scope::Select(fabric, "", "2").status().ToString(), HasSubstr("rail"));
  EXPECT_THAT(FindProfile(fabric.spec(), "quik").status().ToString(),
              HasSubstr("did you mean 'quick'"));
  EXPECT_EQ(Scope::Select(fabric, "", "1")->AllPorts().size(), 3);
}

TEST(Wire, CeilingsFollowTheFraming) {
  EXPECT_NEAR(400 * PayloadShare({}), 392.1, 0.05);
  EXPECT_NEAR(400 * PayloadShare({.ipv6 = true}), 390.2, 0.05);
  EXPECT_NEAR(400 * PayloadShare({.mtu = 1024}), 370.3, 0.05);
}

}  // namespace

}  // namespace railcheck
