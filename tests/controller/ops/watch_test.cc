// The watch, on simulated packets.

#include <deque>
#include <set>

#include "tests/controller/ops/pods.h"

namespace railcheck {

namespace {

constexpr absl::Duration kSettling = absl::Seconds(30);

// It is named alone within `limit`, stays so, and is cleared after its repair.
void ExpectNamedAndCleared(Cluster& cluster, const std::string& faults,
                           const std::vector<std::string>& findings, absl::Duration limit) {
  SCOPED_TRACE(faults);
  cluster.SetFaults(faults);
  EXPECT_LE(cluster.Until([&] { return !cluster.Open().empty(); }, limit), limit);
  cluster.Until([&] { return cluster.Open() == findings; },
                findings.size() > 1 ? limit : absl::ZeroDuration());
  cluster.Until([&] { return cluster.Open() != findings; }, absl::Minutes(2));
  EXPECT_EQ(cluster.Open(), findings);
  cluster.SetFaults("");
  cluster.Until([&] { return cluster.Open().empty(); },
                limit + absl::Minutes(limit > absl::Minutes(1) ? 6 : 1));
  cluster.Until([&] { return !cluster.Open().empty(); }, absl::Minutes(1));
  EXPECT_THAT(cluster.Open(), IsEmpty());
}

TEST(Watch, CoversEveryPortAndUplinkAtAboutFivePacketsASecond) {
  Cluster cluster(SmallPod("watch: true"));
  cluster.Pass(kSettling);
  const uint64_t before = cluster.watch_packets();
  cluster.Pass(absl::Minutes(10));
  EXPECT_THAT(cluster.Open(), IsEmpty());
  EXPECT_EQ(cluster.view->status.ports(), 24);
  EXPECT_EQ(cluster.view->status.uplinks(), 24);
  EXPECT_NEAR((cluster.watch_packets() - before) / 24.0 / 600, 6, 1);
  EXPECT_NEAR(cluster.view->ports[0].round_trip_seconds, 45e-6, 5e-6);
  EXPECT_GT(cluster.view->uplinks[0].sent, 4000);
  EXPECT_EQ(cluster.view->uplinks[0].lost, 0);
}

TEST(Watch, IsOffUnlessThereAreSweepsOrItIsAskedFor) {
  Cluster cluster(SmallPod(""));
  cluster.on_order = [](HostId, const v1::ControllerMessage& order) {
    ADD_FAILURE() << order.DebugString();
  };
  cluster.Restart();
  cluster.Pass(kSettling);
  EXPECT_TRUE(SmallPod("sweeps: [{at: '02:30'}]").upkeep().has_watch());
}

TEST(Watch, NamesWhatIsDeadWithinTenSeconds) {
  Cluster cluster(SmallPod("watch: true"));
  cluster.Pass(kSettling);
  for (const auto& [part, fault, kind] : std::vector<std::array<std::string, 3>>{
           {"port:gpu002/1", "down", "link_down"},
           {"port:gpu007/0", "blackhole", "unreachable"},
           {"port:gpu007/0", "blackhole, direction: down", "unreachable"},
           {"uplink:leaf002/swp6", "blackhole", "unreachable"},
           {"uplink:leaf005/swp8", "blackhole, direction: up", "unreachable"},
           {"uplink:leaf003/swp5", "down", "unreachable"},
           {"switch:spine02", "blackhole", "unreachable"},
           {"switch:spine03", "down", "unreachable"},
           {"switch:leaf002", "blackhole", "unreachable"}})
    ExpectNamedAndCleared(cluster, FaultOn(part, fault), {absl::StrCat("fail ", kind, " ", part)},
                          absl::Seconds(10));
}

TEST(Watch, NamesOnePercentOfLossWithinFiveMinutes) {
  Cluster cluster(SmallPod("watch: true"));
  cluster.Pass(absl::Minutes(6));
  for (const auto& [part, direction] :
       std::vector<std::array<std::string, 2>>{{"port:gpu003/0", "both"},
                                               {"port:gpu010/1", "down"},
                                               {"uplink:leaf001/swp7", "both"},
                                               {"uplink:leaf006/swp5", "up"}})
    ExpectNamedAndCleared(cluster, FaultOn(part, "loss, rate: 0.01, direction: " + direction),
                          {"fail packet_loss " + part}, absl::Minutes(5));
}

TEST(Watch, TellsASmallMtuAndADelayFromLoss) {
  Cluster cluster(SmallPod("watch: true"));
  cluster.Pass(kSettling);
  ExpectNamedAndCleared(cluster, FaultOn("uplink:leaf002/swp7", "mtu, bytes: 1500"),
                        {"fail path_mtu uplink:leaf002/swp7"}, absl::Seconds(20));
  ExpectNamedAndCleared(cluster, FaultOn("port:gpu004/0", "delay, time: 2ms"),
                        {"warn high_latency port:gpu004/0"}, absl::Minutes(2));
}

TEST(Watch, ShowsADelayOnItsPortAndNotOnItsPartners) {
  Cluster cluster(SmallPod("watch: true"));
  for (int host = 0; host < 9; ++host) {
    cluster.SetFaults(FaultOn("port:gpu00" + std::to_string(host + 1) + "/0", "delay, time: 40us"));
    cluster.Pass(kSettling + absl::Minutes(1));
    for (int port = 0; port < std::ssize(cluster.view->ports); ++port)
      EXPECT_EQ(cluster.view->ports[port].round_trip_seconds > 60e-6, port == 2 * host) << port;
  }
}

TEST(Watch, KeepsSeveralFaultsApart) {
  Cluster cluster(SmallPod("watch: true"));
  cluster.Pass(kSettling);
  ExpectNamedAndCleared(cluster,
                        FaultOn("port:gpu001/0", "down") +
                            FaultOn("uplink:leaf001/swp5", "loss, rate: 0.05") +
                            FaultOn("uplink:leaf001/swp8", "loss, rate: 0.05"),
                        {"fail link_down port:gpu001/0", "fail packet_loss uplink:leaf001/swp5",
                         "fail packet_loss uplink:leaf001/swp8"},
                        absl::Minutes(5));
}

TEST(Watch, HoldsNoBurstAgainstAPartThatSharesPathsWithALossyOne) {
  for (const char* uplink : {"uplink:leaf001/swp3", "uplink:leaf002/swp4", "uplink:leaf003/swp3"}) {
    Cluster cluster(MadeFabric(
        {.hosts = 4, .rails = 2, .hosts_per_leaf = 2, .spines = 2, .more_keys = "watch: true"}));
    cluster.Pass(kSettling);
    for (const char* part : {"port:gpu001/0", "switch:spine01"}) {
      cluster.SetFaults(FaultOn(part, "loss, rate: 0.5"));
      cluster.Pass(absl::Seconds(1));
      cluster.SetFaults("");
      cluster.Pass(absl::Seconds(15));
    }
    ExpectNamedAndCleared(cluster, FaultOn(uplink, "loss, rate: 0.05"),
                          {absl::StrCat("fail packet_loss ", uplink)}, absl::Minutes(2));
  }
}

TEST(Watch, ClearsARepairedPartWhileAnotherOnItsPathsIsStillBad) {
  for (const auto& [first, fault, kind] :
       std::vector<std::array<std::string, 3>>{{"port:gpu001/0", "loss, rate: 0.05", "packet_loss"},
                                               {"switch:spine02", "blackhole", "unreachable"}}) {
    Cluster cluster(SmallPod("watch: true"));
    cluster.Pass(kSettling);
    cluster.SetFaults(FaultOn(first, fault));
    cluster.Pass(absl::Minutes(1));
    ASSERT_THAT(cluster.Open(), ElementsAre(absl::StrCat("fail ", kind, " ", first)));
    cluster.SetFaults(FaultOn("uplink:leaf001/swp6", fault));
    cluster.Pass(absl::Minutes(6));
    EXPECT_THAT(cluster.Open(), ElementsAre(absl::StrCat("fail ", kind, " uplink:leaf001/swp6")));
  }
}

TEST(Watch, TakesNoLateReportForLoss) {
  Cluster cluster(SmallPod("watch: true"));
  cluster.Pass(kSettling);
  std::deque<v1::AgentMessage> held;
  cluster.on_answer = [&](HostId host, v1::AgentMessage& message) {
    if (host != 0 || !message.has_watch()) return;
    // Its reports come four seconds late.
    held.push_back(message);
    if (held.size() <= 4) return message.mutable_watch()->clear_beats();
    message = held.front();
    held.pop_front();
  };
  EXPECT_EQ(cluster.Until([&] { return !cluster.Open().empty(); }, absl::Minutes(2)),
            absl::InfiniteDuration());
  EXPECT_EQ(cluster.view->ports[0].packets.lost, 0);
}

TEST(Watch, MakesDeadPathsAnew) {
  Cluster cluster(SmallPod("watch: true"));
  cluster.Pass(kSettling);
  int waiting = 0;
  cluster.on_order = [&](HostId host, const v1::ControllerMessage& order) {
    for (const v1::WatchOrder::Beat& beat : order.watch().beats())
      waiting += host == 0 && beat.rail() == 0 && !beat.running() ? 1 : 0;
  };
  cluster.SetFaults(FaultOn("port:gpu001/0", "blackhole"));
  cluster.Pass(absl::Seconds(25));
  EXPECT_EQ(waiting, 0);
  cluster.Pass(absl::Seconds(15));
  EXPECT_GE(waiting, 4);
  EXPECT_THAT(cluster.Open(), ElementsAre("fail unreachable port:gpu001/0"));
}

TEST(Watch, NamesAPortWithoutAnAddress) {
  Cluster cluster(SmallPod("watch: true"));
  cluster.on_answer = [&](HostId, v1::AgentMessage& message) {
    if (!message.has_watch()) return;
    for (v1::WatchReport::Beat& beat : *message.mutable_watch()->mutable_beats()) {
      // A simulated endpoint is its port's number.
      if (beat.endpoint() == "0") beat.mutable_problem()->set_outcome(v1::OUTCOME_NO_GID);
    }
  };
  cluster.Pass(kSettling);
  EXPECT_THAT(cluster.Open(), ElementsAre("fail unreachable port:gpu001/0"));
  cluster.on_answer = nullptr;
  cluster.Pass(kSettling);
  EXPECT_THAT(cluster.Open(), IsEmpty());
}

TEST(Watch, BlamesNoSwitchThatOnlyIgnoresTraces) {
  const v1::FabricSpec spec = MadeFabric({.hosts = 24,
                                          .rails = 1,
                                          .hosts_per_leaf = 4,
                                          .spines = 2,
                                          .leaves_per_pod = 2,
                                          .cores_per_spine = 2,
                                          .more_keys = "watch: true"});
  for (const char* silent : {"core01", "spine01"}) {
    std::set<std::string> addresses;
    for (const v1::CableSpec& cable : spec.cables()) {
      for (const auto& end : {cable.a(), cable.z()}) {
        if (end.node() == silent) addresses.insert(end.ip());
      }
    }
    Cluster cluster(spec);
    int silenced = 0;
    cluster.on_answer = [&](HostId, v1::AgentMessage& message) {
      if (!message.has_watch_traced()) return;
      for (v1::Traced::Peer& peer : *message.mutable_watch_traced()->mutable_peers()) {
        for (std::string& address : *peer.mutable_addresses()) {
          if (!addresses.contains(address)) continue;
          address.clear();
          ++silenced;
        }
      }
    };
    cluster.Until([&] { return !cluster.Open().empty(); }, absl::Minutes(3));
    EXPECT_THAT(cluster.Open(), IsEmpty()) << silent;
    EXPECT_GT(silenced, 0) << silent;
  }
}

TEST(Watch, SendsNoRoceTraceIntoATunnel) {
  Cluster cluster(SmallPod("watch: true\ntenants: {red: 'gpu[001-012]'}"));
  int traces = 0;
  cluster.on_order = [&](HostId, const v1::ControllerMessage& order) {
    traces += order.has_watch_trace() ? 1 : 0;
  };
  cluster.Pass(absl::Minutes(3));
  EXPECT_GT(traces, 0);
  EXPECT_EQ(cluster.traces_at_nics(), 0);
  EXPECT_EQ(cluster.view->status.ports(), 24);
  EXPECT_THAT(cluster.Open(), IsEmpty());
}

TEST(Watch, FindsWhatWasDeadBeforeItBeganAndRemembersItAcrossARestart) {
  for (const char* fault : {"blackhole", "down"}) {
    Cluster cluster(SmallPod("watch: true"));
    cluster.SetFaults(FaultOn("uplink:leaf002/swp6", fault));
    cluster.Pass(absl::Minutes(1));
    const std::vector<std::string> named = {"fail unreachable uplink:leaf002/swp6"};
    ASSERT_EQ(cluster.Open(), named) << fault;
    cluster.Restart();
    EXPECT_EQ(cluster.Until([&] { return cluster.Open() != named; }, absl::Minutes(15)),
              absl::InfiniteDuration())
        << fault;
    cluster.SetFaults("");
    cluster.Restart();
    EXPECT_LT(cluster.Until([&] { return cluster.Open().empty(); }, absl::Minutes(1)),
              absl::Minutes(1))
        << fault;
  }
}

TEST(Watch, BlamesNothingForAHostThatRebootsIsHeldOrLosesAStrayPacket) {
  Cluster cluster(SmallPod("watch: true"));
  cluster.Pass(kSettling);
  const auto stays_quiet = [&](const std::string& faults, absl::Duration time) {
    cluster.SetFaults(faults);
    cluster.Until([&] { return !cluster.Open().empty(); }, time);
    EXPECT_THAT(cluster.Open(), IsEmpty()) << faults;
  };
  stays_quiet(FaultOn("host:gpu003", "down") + FaultOn("host:gpu004", "down"), absl::Minutes(1));
  EXPECT_EQ(cluster.view->status.ports(), 20);
  EXPECT_EQ(cluster.view->status.uplinks(), 24);
  stays_quiet("", absl::Minutes(1));
  EXPECT_EQ(cluster.view->status.ports(), 24);
  cluster.Hold("gpu005", true);
  stays_quiet(FaultOn("port:gpu005/0", "down"), absl::Minutes(1));
  EXPECT_EQ(cluster.Health("gpu005").status(), "critical");
  stays_quiet(FaultOn("rail:0", "loss, rate: 0.00002"), absl::Minutes(30));
}

TEST(Watch, SendsNothingDuringARunAndGoesOnAfterIt) {
  Cluster cluster(SmallPod("watch: true"));
  cluster.Pass(kSettling);
  ASSERT_TRUE(cluster.manager->Submit(RequestFor("acceptance")).ok());
  cluster.Pass(absl::Seconds(1));
  const uint64_t before = cluster.watch_packets();
  EXPECT_EQ(cluster.NextReport().verdict(), "pass");
  EXPECT_EQ(cluster.watch_packets(), before);
  ExpectNamedAndCleared(cluster, FaultOn("port:gpu007/0", "blackhole"),
                        {"fail unreachable port:gpu007/0"}, absl::Seconds(10));
}

TEST(Watch, WorksOnOtherShapes) {
  const std::string port = FaultOn("port:gpu002/0", "blackhole");
  Cluster one_switch(MadeFabric({.hosts = 5, .rails = 2, .spines = 0, .more_keys = "watch: true"}));
  one_switch.Pass(kSettling);
  ExpectNamedAndCleared(one_switch, port, {"fail unreachable port:gpu002/0"}, absl::Seconds(10));

  Cluster direct(FabricFrom(
      "hosts: gpu[001-002]\nrails: [a]\nlink_speed: 400G\ntopology: direct\nwatch: true"));
  direct.Pass(kSettling);
  ExpectNamedAndCleared(direct, port,
                        {"fail unreachable port:gpu001/0", "fail unreachable port:gpu002/0"},
                        absl::Seconds(15));

  Cluster three_tiers(MadeFabric({.hosts = 24,
                                  .rails = 1,
                                  .hosts_per_leaf = 4,
                                  .spines = 2,
                                  .leaves_per_pod = 2,
                                  .cores_per_spine = 2,
                                  .more_keys = "watch: true"}));
  three_tiers.Pass(kSettling);
  EXPECT_EQ(three_tiers.view->status.uplinks(), three_tiers.fabric.uplinks().size());
  const std::string top =
      PartName(three_tiers.fabric, Part::Uplink(three_tiers.fabric.uplinks().size() - 1));
  ExpectNamedAndCleared(three_tiers, FaultOn(top, "blackhole"), {"fail unreachable " + top},
                        absl::Seconds(10));

  Cluster adaptive(SmallPod("watch: true\nload_balancing: adaptive"));
  adaptive.Pass(kSettling);
  ExpectNamedAndCleared(adaptive, FaultOn("uplink:leaf002/swp6", "blackhole"),
                        {"fail packet_loss switch:leaf002"}, absl::Minutes(2));
}

TEST(Watch, NamesNoSingleUplinkOnceARunHasFoundThatLabelsDoNotPin) {
  using Routing = sim::SwitchKind::Routing;
  for (const Routing routing : {Routing::kQueuePair, Routing::kFlowlet}) {
    Cluster cluster(SmallPod("watch: true"));
    cluster.switches.routing = routing;
    cluster.SetFaults("");
    cluster.Pass(kSettling);
    v1::RunRequest request;
    request.set_profile("quick");
    cluster.Run(request);
    cluster.Pass(kSettling);
    EXPECT_EQ(cluster.view->status.uplinks(), 0);
    cluster.Restart();
    cluster.Pass(kSettling);
    EXPECT_EQ(cluster.view->status.uplinks(), 0);
    cluster.SetFaults(FaultOn("uplink:leaf002/swp6", "loss, rate: 0.2"));
    cluster.Pass(absl::Minutes(5));
    ASSERT_FALSE(cluster.Open().empty());
    // A few hashed paths may not tell it from the leaf at their other end.
    for (const v1::OpenFinding& open : cluster.fabric_health->findings.findings())
      EXPECT_THAT(open.finding().suspects(), testing::Contains("switch:leaf002"));
  }
}

TEST(Watch, ReadsCountersAndOptics) {
  Cluster cluster(SmallPod("watch: true"));
  cluster.SetFaults(FaultOn("port:gpu001/0", "dim_optic") + FaultOn("port:gpu001/0", "flap"));
  cluster.Pass(absl::Seconds(100));
  const PortReading& bad = cluster.view->ports[0].reading;
  EXPECT_NEAR(bad.receive_watts.value_or(0), 70.8e-6, 0.1e-6);  // -11.5 dBm.
  EXPECT_NEAR(bad.raw_ber.value_or(0), 8e-5, 1e-7);
  EXPECT_EQ(bad.counters[2], 10);
  EXPECT_EQ(cluster.view->ports[1].reading.counters[2], 0);
}

TEST(Watch, MakesFindingsOfReadingsThatSurviveARestartAndEndWithTheFault) {
  for (const auto& [fault, kind] : std::vector<std::array<std::string, 2>>{
           {"pause_storm", "pause_storm"},
           {"high_ber", "high_ber"},
           {"dim_optic", "high_ber"},  // The light is told as its cause.
           {"hot_optic", "optic_temperature"}}) {
    SCOPED_TRACE(fault);
    Cluster cluster(SmallPod("watch: true"));
    cluster.SetFaults(JobOn("gpu001") + JobOn("gpu002") + FaultOn("port:gpu001/0", fault));
    cluster.Pass(absl::Minutes(2));
    const std::vector<std::string> named = {absl::StrCat("fail ", kind, " port:gpu001/0")};
    ASSERT_EQ(cluster.Open(), named);
    EXPECT_EQ(cluster.Health("gpu001").status(), "critical");
    cluster.Restart();
    EXPECT_EQ(cluster.Until([&] { return cluster.Open() != named; }, absl::Minutes(7)),
              absl::InfiniteDuration());
    cluster.SetFaults("");
    cluster.Pass(absl::Minutes(2));
    EXPECT_EQ(cluster.Open(), named);
    cluster.Pass(absl::Minutes(5));
    EXPECT_THAT(cluster.Open(), IsEmpty());
  }
}

TEST(Watch, NamesALinkAtHalfSpeedUntilItIsRepaired) {
  Cluster cluster(SmallPod("watch: true"));
  cluster.on_answer = [&](HostId host, v1::AgentMessage& message) {
    if (!message.watch().has_reading() || host != 1) return;
    v1::PortFacts& facts =
        *message.mutable_watch()->mutable_reading()->mutable_rails(0)->mutable_facts();
    facts.set_speed_gbps(facts.speed_gbps() / 2);
  };
  cluster.Pass(absl::Minutes(2));
  cluster.Restart();
  cluster.Pass(absl::Minutes(2));
  ASSERT_THAT(cluster.Open(), ElementsAre("fail link_speed port:gpu002/0"));
  EXPECT_EQ(cluster.Health("gpu002").status(), "critical");
  EXPECT_THAT(cluster.Health("gpu002").findings(0).finding().checks(), ElementsAre("link.speed"));
  cluster.on_answer = nullptr;
  cluster.Pass(absl::Minutes(7));
  EXPECT_THAT(cluster.Open(), IsEmpty());
}

TEST(Watch, AddsUpErrorsThatComeOneAtATime) {
  for (const int readings_apart : {1, 12}) {
    Cluster cluster(SmallPod("watch: true"));
    cluster.on_answer = [&, readings = 0](HostId host, v1::AgentMessage& message) mutable {
      if (!message.watch().has_reading() || host != 1) return;
      v1::PortFacts& facts =
          *message.mutable_watch()->mutable_reading()->mutable_rails(0)->mutable_facts();
      v1::Counter& counter = *facts.add_counters();
      counter.set_name("uncorrected_blocks");
      counter.set_value(++readings / readings_apart);
    };
    cluster.Pass(absl::Minutes(30));
    EXPECT_EQ(cluster.Open(), readings_apart == 1
                                  ? std::vector<std::string>{"fail link_errors port:gpu002/0"}
                                  : std::vector<std::string>{});
  }
}

TEST(Watch, NamesTheMemberThatABondHasLost) {
  Cluster cluster(MadeFabric(
      {.hosts = 4, .rails = 1, .spines = 0, .bond_members = 2, .more_keys = "watch: true"}));
  cluster.SetFaults(FaultOn("port:gpu002/0.1", "down"));
  cluster.Pass(absl::Minutes(2));
  EXPECT_THAT(cluster.Open(), ElementsAre("fail link_down port:gpu002/0.1"));
  EXPECT_EQ(cluster.Health("gpu002").status(), "critical");
}

TEST(Watch, JudgesReadingsByTheFabricFilesChecksAndLimits) {
  Cluster cluster(SmallPod("watch: true\nskip_checks: [counters.pause]\nexpect: {raw_ber: 1e-4}"));
  cluster.SetFaults(FaultOn("port:gpu001/0", "pause_storm") + FaultOn("port:gpu002/0", "high_ber") +
                    FaultOn("port:gpu003/0", "dim_optic"));
  cluster.Pass(absl::Minutes(2));
  EXPECT_THAT(cluster.Open(), ElementsAre("fail optic_power port:gpu003/0"));
}

TEST(Watch, TakesItsLeavesFromLldp) {
  Cluster cluster(SmallPod("watch: true"));
  const auto port_of = [&](const char* host) {
    return cluster.fabric.FindPort(cluster.fabric.FindHost(host), 0);
  };
  // The first cable moves, so that the switches come in another order.
  cluster.on_answer = [&](HostId host, v1::AgentMessage& message) {
    if (!message.watch().has_reading() || (host != 0 && host != 4)) return;
    v1::Surveyed::Rail& rail = *message.mutable_watch()->mutable_reading()->mutable_rails(0);
    rail.mutable_facts()->mutable_wires(0)->mutable_neighbour()->set_system_name(
        host == 0 ? "leaf002" : "leaf001");
  };
  cluster.Pass(kSettling);
  EXPECT_EQ(cluster.view->leaves[port_of("gpu001")], cluster.fabric.FindSwitch("leaf002"));
  EXPECT_EQ(cluster.view->leaves[port_of("gpu005")], cluster.fabric.FindSwitch("leaf001"));
  EXPECT_EQ(cluster.view->leaves[port_of("gpu002")], cluster.fabric.FindSwitch("leaf001"));
  EXPECT_EQ(cluster.view->status.ports(), 24);
}

TEST(Watch, IsSilentOfAHeldSwitchAloneAndUntilTheHoldExpires) {
  for (const std::string part : {"switch:leaf002", "switch:spine03"}) {
    SCOPED_TRACE(part);
    Cluster cluster(SmallPod("watch: true\ndrain_command: [drain, '{host}']"));
    cluster.Pass(kSettling);
    HoldFor(cluster, part, absl::Minutes(5));
    EXPECT_EQ(cluster.status.held_parts_size(), 1);
    cluster.Pass(kSettling);
    cluster.SetFaults(FaultOn(part, "down"));
    cluster.Until([&] { return !cluster.Open().empty(); }, absl::Minutes(2));
    EXPECT_THAT(cluster.Open(), IsEmpty());
    EXPECT_NE(cluster.Health("gpu005").status(), "critical");
    cluster.SetFaults(FaultOn(part, "down") + FaultOn("port:gpu001/1", "down"));
    cluster.Pass(absl::Minutes(2));
    EXPECT_THAT(cluster.Open(), ElementsAre("fail link_down port:gpu001/1"));
    EXPECT_THAT(cluster.commands, ElementsAre("drain|gpu001"));
    cluster.Pass(absl::Minutes(1));
    EXPECT_EQ(cluster.status.held_parts_size(), 0);
    EXPECT_THAT(cluster.Open(), Contains(HasSubstr(part)));
  }
}

}  // namespace

}  // namespace railcheck
