#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "common/proto_text.h"
#include "sim/faults_file.h"
#include "tests/sim/rig.h"
#include "tests/support/made_fabric.h"
#include "tests/support/reports.h"

namespace railcheck {

namespace {

using ::testing::HasSubstr;

// 400G carries 65,536 bytes of payload in 66,864, and a host reaches 98.5% or 92% of that.
constexpr double kCeiling = 392.056;
constexpr double kOneWay = 386.175;
constexpr double kDuplex = 360.691;

// Port n is gpu(n + 1)'s, on leaf n / 4. The uplinks are so fast that collisions cost nothing.
v1::FabricSpec Pod(const std::string& more_keys = "", const std::string& uplinks = "1600G") {
  return MadeFabric({.hosts = 12,
                     .rails = 1,
                     .hosts_per_leaf = 4,
                     .spines = 4,
                     .more_keys = "uplink_speed: " + uplinks + "\n" + more_keys});
}

std::vector<Rig::Flow> RingOf(const std::vector<PortId>& ports, uint32_t chunk_bytes,
                              bool reduce = false) {
  std::vector<Rig::Flow> hops(ports.size());
  for (size_t rank = 0; rank < ports.size(); ++rank) {
    hops[rank] = {ports[rank], ports[(rank + 1) % ports.size()], v1::PROBE_RING};
    hops[rank].ring.set_rank(rank);
    hops[rank].ring.set_size(ports.size());
    hops[rank].ring.set_chunk_bytes(chunk_bytes);
    hops[rank].ring.set_reduce(reduce);
  }
  return hops;
}

TEST(Ring, KeepsThePaceOfItsSlowestHopAndNotOfOtherRings) {
  Rig rig(Pod(), R"({part: "port:gpu002/0", fault: slow, factor: 0.5, direction: up})");
  std::vector<Rig::Flow> flows = RingOf({0, 1, 2, 3}, 1 << 20);
  for (const Rig::Flow& hop : RingOf({4, 5, 6}, 1 << 20)) flows.push_back(hop);
  const auto hops = rig.Run(flows);
  // 8,388,608 bits take 42.79 us at 196.03 Gb/s and 23.26 us at 360.69, after 2.2 us of latency.
  for (int i = 0; i < 7; ++i) {
    EXPECT_NEAR(hops[i].gbps(), i < 4 ? 186.4 : 329.5, 0.8) << i;
    EXPECT_NEAR(hops[i].src.result.ring().busy_bps() / 1e9, i == 1 ? 186.4 : 329.5, 0.8) << i;
    EXPECT_EQ(hops[i].src.result.ring().checked(), 0);
    EXPECT_FALSE(hops[i].src.result.has_problem());
  }
}

TEST(Ring, ChecksWholeAllReduces) {
  // A step takes 2.2 us + 32,768 bits at 359.4 Gb/s = 2.291 us, and six make an all-reduce.
  const auto hops = Rig(Pod()).Run(RingOf({0, 1, 2, 3}, 4096, true));
  EXPECT_NEAR(hops[2].src.result.ring().checked(), 14'548, 5);
}

TEST(Ring, StallsOnADeadOrMissingHop) {
  Rig rig(Pod(), R"({part: "port:gpu002/0", fault: mtu, bytes: 1500, direction: up})");
  const auto hops = rig.Run(RingOf({0, 1, 2, 3}, 1 << 20));
  for (int i = 0; i < 4; ++i) {
    EXPECT_EQ(hops[i].src.result.problem().outcome(), v1::OUTCOME_STALLED);
    EXPECT_EQ(hops[i].gbps(), 0);
    EXPECT_EQ(hops[i].src.result.ring().busy_bps() == 0, i == 1);
  }
  std::vector<Rig::Flow> open = RingOf({4, 5, 6}, 1 << 20);
  open.pop_back();
  EXPECT_EQ(rig.Run(open)[0].src.result.problem().outcome(), v1::OUTCOME_STALLED);
}

TEST(Heartbeats, TimeAnOutageInCumulativeReports) {
  Rig rig(Pod(), R"({part: "switch:leaf002", fault: outage, at: 2500ms, time: 2s})");
  const auto flows = rig.Run({{0, 4, v1::PROBE_HEARTBEAT}, {0, 8, v1::PROBE_HEARTBEAT}}, {5, 1});
  const Rig::End& target = flows[0].dst;
  ASSERT_EQ(target.interims.size(), 5);
  EXPECT_EQ(ProtoLine(target.interims[0].heartbeats()), "count: 100");
  EXPECT_EQ(ProtoLine(target.interims[2].heartbeats()),
            "count: 150 silences { start_us: 1500000 length_us: 1500000 open: true }");
  EXPECT_EQ(ProtoLine(target.result.heartbeats()),
            "count: 300 lost: 200 silences { start_us: 1500000 length_us: 2000000 }");
  EXPECT_EQ(flows[0].src.interims[2].heartbeats().count(), 300);
  EXPECT_EQ(flows[0].src.result.heartbeats().count(), 505);
  EXPECT_EQ(ProtoLine(flows[1].dst.result.heartbeats()), "count: 500");
  EXPECT_EQ(rig.Counter(4, "link_downs"), 0);
}

TEST(Heartbeats, GoOneWayAndShowRandomLoss) {
  Rig rig(Pod(), R"({part: "port:gpu001/0", fault: blackhole, direction: up},
                    {part: "port:gpu003/0", fault: loss, rate: 0.05})");
  const auto flows = rig.Run(
      {{0, 1, v1::PROBE_HEARTBEAT}, {1, 0, v1::PROBE_HEARTBEAT}, {2, 3, v1::PROBE_HEARTBEAT}},
      {100, 10});
  EXPECT_EQ(ProtoLine(flows[0].dst.result),
            "heartbeats { silences { length_us: 100000000 open: true } }");
  EXPECT_FALSE(flows[0].src.result.has_problem());
  EXPECT_EQ(flows[1].dst.result.heartbeats().count(), 10'000);
  const v1::Heartbeats& lossy = flows[2].dst.result.heartbeats();
  EXPECT_NEAR(lossy.lost(), 500, 70);
  EXPECT_NEAR(lossy.count() + lossy.lost(), 10'000, 3);
  ASSERT_EQ(lossy.silences_size(), 16);
  for (const auto& silence : lossy.silences()) EXPECT_LE(silence.length_us(), 50'000);
  EXPECT_EQ(flows[2].dst.interims.back().heartbeats().DebugString(), lossy.DebugString());
}

TEST(Interims, ShowADipAndAnOutageWhenTheyHappen) {
  Rig rig(Pod(), R"({part: "port:gpu001/0", fault: dip, factor: 0.5, at: 3s, time: 1500ms},
                    {part: "port:gpu003/0", fault: outage, at: 6s, time: 1s},
                    {part: "port:gpu005/0", fault: outage, at: 2s, time: 3s})");
  const auto flows = rig.Run({{0, 1}, {2, 3}, {4, 5}}, {10, 1});
  ASSERT_EQ(flows[0].src.interims.size(), 10);
  const auto sample = [&](int flow, int i) {
    return flows[flow].src.interims[i].payload_bps() / 1e9;
  };
  for (int i = 0; i < 10; ++i) {
    const double dipped = i == 2 ? kCeiling / 2 : i == 3 ? kCeiling / 4 + kOneWay / 2 : kOneWay;
    EXPECT_NEAR(sample(0, i), dipped, 0.8) << i;
    EXPECT_NEAR(sample(1, i), i == 5 ? 0 : kOneWay, 0.8) << i;
    // Eight timeouts of 268 ms break the connection, 3.15 s into the turn.
    EXPECT_NEAR(sample(2, i), i == 0 ? kOneWay : 0, 0.8) << i;
    EXPECT_EQ(flows[2].src.interims[i].has_problem(), i >= 3) << i;
  }
  EXPECT_NEAR(flows[0].gbps(), 0.85 * kOneWay + 0.15 * kCeiling / 2, 0.1);
  EXPECT_NEAR(flows[1].gbps(), 0.9 * kOneWay, 0.1);
  EXPECT_FALSE(flows[1].src.result.has_problem());
  EXPECT_EQ(flows[2].src.result.problem().outcome(), v1::OUTCOME_RETRY_EXCEEDED);
  EXPECT_EQ(rig.Counter(2, "timeouts"), 3);
  EXPECT_EQ(rig.Counter(2, "link_downs"), 1);
  EXPECT_EQ(rig.Reread(2).rails(0).facts().wires(0).link_downs(), 1);
  EXPECT_EQ(rig.Counter(0, "link_downs"), 0);
  EXPECT_NEAR(rig.Run({{4, 5}}, {2, 1})[0].gbps(), kOneWay, 0.1);
}

TEST(Turn, WithoutADurationRunsUntilItIsStopped) {
  Rig rig(Pod(), R"({part: "port:gpu001/0", fault: outage, at: 2s, time: 1s})");
  const auto flows =
      rig.Run({{0, 1}, {0, 2, v1::PROBE_HEARTBEAT}}, {.seconds = 0, .interim = 1.5, .stop = 4});
  EXPECT_EQ(flows[0].src.interims.size(), 2);
  EXPECT_NEAR(flows[0].gbps(), 0.75 * kOneWay, 0.1);
  EXPECT_FALSE(flows[0].src.result.has_problem());
  EXPECT_EQ(flows[1].dst.result.heartbeats().count(), 300);
}

TEST(Latency, WaitsForAShortOutageAndStallsInALongOne) {
  Rig rig(Pod(), R"({part: "port:gpu001/0", fault: outage, at: 0s, time: 1100ms},
                    {part: "port:gpu003/0", fault: outage, at: 0s, time: 2s})");
  const auto flows = rig.Run({{0, 1, v1::PROBE_READ_LAT}, {2, 3, v1::PROBE_READ_LAT}});
  EXPECT_NEAR(flows[0].src.result.latency().p50_ns(), 4400, 200);
  EXPECT_NEAR(flows[0].src.result.latency().max_ns(), 100e6, 1e5);
  EXPECT_EQ(flows[1].src.result.problem().outcome(), v1::OUTCOME_STALLED);
}

TEST(Overheat, ComesAndGoes) {
  Rig rig(Pod(), R"({part: "port:gpu001/0", fault: overheat, at: 1min, time: 30s})");
  for (const int seconds : {59, 61, 89, 91}) {
    rig.WaitUntil(seconds);
    const v1::Module optic = rig.Reread(0).rails(0).facts().wires(0).module();
    EXPECT_EQ(optic.temperature_c() > optic.temperature_limits().high_warning(),
              seconds > 60 && seconds < 90);
  }
}

// Three senders on leaf 1 to port 4; a victim from their leaf; a ping to the target; and a
// bystander from another leaf.
const std::vector<Rig::Flow>& Incast() {
  static const std::vector<Rig::Flow> flows = {
      {0, 4}, {1, 4}, {2, 4}, {3, 8}, {9, 4, v1::PROBE_READ_LAT, {}, 20'000}, {10, 5}};
  return flows;
}

TEST(Incast, ShowsHowTheFabricCopes) {
  struct Case {
    std::string keys;
    std::string faults;
    bool marks, pauses;
    double goodput, queue_us, lost_share;
  };
  const std::string lossy = "qos: {lossless: false}\n";
  const Case cases[] = {
      {"", "", true, false, 1, 8, 0},
      {"", R"({part: "switch:leaf001", fault: no_ecn})", true, false, 1, 8, 0},
      {"", R"({part: "switch:leaf002", fault: no_pfc})", true, false, 0.6, 40, 1e-3},
      {"", R"({part: "switch:leaf002", fault: no_ecn})", false, true, 1, 400, 0},
      {"", R"({part: "switch:leaf002", fault: late_ecn})", true, true, 1, 100, 0},
      {"", R"({part: "port:gpu005/0", fault: no_pfc})", true, false, 0.6, 40, 1e-3},
      {"", R"({part: "port:gpu002/0", fault: wrong_dscp})", true, false, 0.6, 40, 1e-3},
      {"", R"({part: "port:gpu002/0", fault: no_ecn})", true, true, 1, 400, 0},
      {lossy, "", true, false, 1, 8, 1e-5},
      {lossy, R"({part: "switch:leaf002", fault: no_ecn})", false, false, 0.6, 40, 1e-3}};
  for (const Case& test : cases) {
    SCOPED_TRACE(test.keys + test.faults);
    Rig rig(Pod(test.keys), test.faults);
    const auto flows = rig.Run(Incast(), {.seconds = 1});
    for (int i = 0; i < 3; ++i) EXPECT_NEAR(flows[i].gbps(), test.goodput * kOneWay / 3, 5);
    EXPECT_NEAR(flows[3].gbps(), test.pauses ? kOneWay / 3 : kOneWay, 15);
    EXPECT_NEAR(flows[4].src.result.latency().p50_ns() / 1e3 / (6.8 + test.queue_us), 1, 0.04);
    EXPECT_NEAR(flows[5].gbps(), kOneWay, 15);
    EXPECT_EQ(rig.Counter(4, "ecn_marked") > 0, test.marks);
    EXPECT_EQ(rig.Counter(4, "cnp_sent") > 0, test.marks);
    EXPECT_EQ(rig.Counter(0, "cnp_handled") > 0, test.marks);
    EXPECT_EQ(rig.Counter(0, "pause_received") > 0, test.pauses);
    EXPECT_EQ(rig.Counter(3, "pause_received") > 0, test.pauses);
    EXPECT_EQ(rig.Counter(10, "pause_received"), 0);
    const double lost =
        11.785e6 * test.goodput * test.lost_share;  // 386.175 Gb/s in 4 KiB packets.
    EXPECT_NEAR(rig.Counter(4, "discards"), lost, 0.01 * lost);
    EXPECT_NEAR(rig.Counter(0, "sequence_naks"), lost / 3, 0.2 * lost);
  }
}

TEST(Incast, ANicWithoutEcnMissesOnlyItsOwnPart) {
  Rig sender(Pod(), R"({part: "port:gpu002/0", fault: no_ecn})");
  sender.Run(Incast(), {.seconds = 1});
  EXPECT_EQ(sender.Counter(1, "cnp_handled"), 0);
  Rig target(Pod(), R"({part: "port:gpu005/0", fault: no_ecn})");
  target.Run(Incast(), {.seconds = 1});
  EXPECT_GT(target.Counter(4, "ecn_marked"), 0);
  EXPECT_EQ(target.Counter(4, "cnp_sent"), 0);
  EXPECT_EQ(target.Counter(0, "cnp_handled"), 0);
}

TEST(Incast, CountersAddUpOverRounds) {
  Rig rig(Pod());
  rig.Run(Incast(), {.seconds = 1});
  EXPECT_NEAR(rig.Counter(4, "ecn_marked"), 235'700, 100);  // 2% of 11.785 million packets.
  rig.Run({{6, 7}});
  rig.Run(Incast(), {.seconds = 0.5});
  EXPECT_NEAR(rig.Counter(4, "ecn_marked"), 353'550, 150);
}

TEST(Incast, IsNotAnAllToAllOrOneFlow) {
  Rig rig(Pod(), R"({part: "switch:leaf001", fault: no_pfc})");
  std::vector<Rig::Flow> flows;
  for (int pair = 0; pair < 16; ++pair) {
    if (pair / 4 != pair % 4) flows.push_back({pair / 4, pair % 4});
  }
  for (const Rig::Ends& flow : rig.Run(flows)) EXPECT_NEAR(flow.gbps(), kDuplex / 3, 5);
  EXPECT_NEAR(rig.Run({{4, 0}})[0].gbps(), kOneWay, 15);
  EXPECT_EQ(rig.Counter(0, "discards"), 0);
  EXPECT_EQ(rig.Reread(0).rails(0).facts().wires(0).qos().pfc_priorities(), 1 << 3);
}

TEST(Polarised, UsesHalfOfItsUplinks) {
  const Fabric fabric(Pod());
  const sim::Network network(
      fabric, ScenarioOf(fabric.spec(), R"({part: "switch:leaf001", fault: polarised})").faults, 1);
  std::set<sim::WireId> out;
  std::set<sim::WireId> back;
  for (uint32_t label = 1; label <= 200; ++label) {
    out.insert(network.PacketCourse(0, 4 + label % 8, label)[1].wire);
    back.insert(network.PacketCourse(4, 0, label)[1].wire);
  }
  EXPECT_EQ(out.size(), 2);
  EXPECT_EQ(back.size(), 4);
}

constexpr char kTenants[] =
    "tenants: {red: 'gpu[001-002,005-006]', blue: 'gpu[003-004,007-008]'}\n";

TEST(Tenants, AreApartUnlessTheyLeak) {
  for (const std::string part : {"", "port:gpu001/0", "switch:leaf001"}) {
    Rig rig(Pod(kTenants), part.empty() ? "" : "{part: '" + part + "', fault: leak}");
    const auto flows = rig.Run({{0, 4, v1::PROBE_HEARTBEAT},
                                {0, 6, v1::PROBE_HEARTBEAT},
                                {1, 2, v1::PROBE_HEARTBEAT},
                                {6, 0, v1::PROBE_HEARTBEAT},
                                {1, 7}});
    const auto heard = [&](int i) { return flows[i].dst.result.heartbeats().count(); };
    EXPECT_EQ(heard(0), 20);
    EXPECT_EQ(heard(1), part.empty() ? 0 : 20);
    EXPECT_EQ(heard(2), part == "switch:leaf001" ? 20 : 0);
    EXPECT_EQ(heard(3), 0);
    EXPECT_EQ(flows[4].src.result.problem().outcome(), v1::OUTCOME_STALLED);
  }
}

TEST(Tenants, CostFiftyBytesBetweenSwitchesAndHideThem) {
  // A packet is 4,179 bytes on the wire, and 4,229 in the tunnel.
  EXPECT_NEAR(Rig(Pod(kTenants, "100G")).Run({{0, 4}}, {1, 1})[0].gbps(),
              kCeiling / 4 * 4179 / 4229, 0.01);
  for (const int mtu : {4205, 4206}) {  // The largest IP packet has 4,156.
    const std::string fault =
        "{part: 'switch:leaf001', fault: mtu, bytes: " + std::to_string(mtu) + "}";
    const auto flows = Rig(Pod(kTenants), fault).Run({{0, 4}, {2, 3}});
    EXPECT_EQ(flows[0].src.result.has_problem(), mtu == 4205);
    EXPECT_FALSE(flows[1].src.result.has_problem());
  }
  const Fabric fabric(Pod(kTenants));
  const sim::Network network(fabric, {}, 1);
  sim::Chance chance(1);
  EXPECT_EQ(sim::SwitchCpus(network).Answer({0, 4, 7}, 2, absl::UnixEpoch(), chance), "");
}

TEST(GpuMemory, HasFaultsThatHostMemoryLacks) {
  Rig rig(Pod(), R"({part: "host:gpu003", fault: no_gpudirect}, {part: "port:gpu006/0", fault: acs},
                    {part: "host:gpu007", fault: slow_gpu, factor: 0.25})");
  const std::vector<Rig::Flow> pairs = {{0, 1}, {2, 3}, {4, 5}, {6, 7}, {5, 8}};
  for (const Rig::Ends& flow : rig.Run(pairs)) EXPECT_GT(flow.gbps(), 345);
  rig.settings.set_gpu_memory(true);
  const auto flows = rig.Run(pairs);
  EXPECT_NEAR(flows[0].gbps(), kOneWay, 15);
  EXPECT_EQ(flows[1].src.set_up.outcome(), v1::OUTCOME_NO_GPU_MEMORY);
  EXPECT_EQ(flows[2].src.result.problem().outcome(), v1::OUTCOME_STALLED);
  EXPECT_EQ(flows[2].dst.result.problem().outcome(), v1::OUTCOME_COMPLETION_ERROR);
  EXPECT_NEAR(flows[3].gbps(), kOneWay / 4, 4);
  EXPECT_THAT(flows[4].src.result.problem().detail(),
              HasSubstr("status 4, local protection error; vendor code 0x51"));
  EXPECT_FALSE(flows[4].dst.result.has_problem());
}

TEST(FirstContact, IsSlowOrFailsOnceForEachPeer) {
  Rig rig(Pod(), R"({part: "port:gpu002/0", fault: slow_arp, time: 1500ms},
                    {part: "port:gpu004/0", fault: silent})");
  const auto first = rig.Run({{0, 1}, {2, 3}});
  EXPECT_EQ(first[0].src.contact_us, 1'500'000);
  EXPECT_NEAR(first[0].dst.contact_us, 2500, 1500);
  EXPECT_EQ(first[1].src.set_up.outcome(), v1::OUTCOME_NEIGHBOUR_UNRESOLVED);
  EXPECT_EQ(first[1].dst.set_up.outcome(), v1::OUTCOME_UNSPECIFIED);
  const auto second = rig.Run({{0, 1}, {2, 3}, {3, 4}});
  EXPECT_NEAR(second[0].src.contact_us, 2500, 1500);
  EXPECT_NEAR(second[1].gbps(), kOneWay, 15);
  EXPECT_EQ(second[2].dst.set_up.outcome(), v1::OUTCOME_NEIGHBOUR_UNRESOLVED);
}

TEST(Frontend, IsANetworkOfItsOwn) {
  Rig rig(Pod("frontend: {netdev: bond0, link_speed: 25G}\n"),
          R"({part: "port:gpu001/0", fault: down}, {part: "host:gpu002", fault: shared_nic},
             {part: "host:gpu004", fault: slow_frontend, factor: 0.4})");
  const auto flows = rig.Run({{0, 1, v1::PROBE_TCP_STREAM},
                              {2, 3, v1::PROBE_TCP_STREAM},
                              {4, 6, v1::PROBE_TCP_STREAM},
                              {5, 6, v1::PROBE_TCP_STREAM},
                              {7, 8, v1::PROBE_TCP_RR}});
  const double expected[] = {23.537, 9.415, 11.769, 11.769};  // 25 x 1448 / 1538.
  for (int i = 0; i < 4; ++i)
    EXPECT_NEAR(flows[i].dst.result.payload_bps() / 1e9, expected[i], 0.05);
  EXPECT_NEAR(flows[4].src.result.latency().p50_ns(), 60'000, 200);
  for (const HostId host : {1, 3}) {
    const v1::Surveyed facts = rig.Reread(host);
    EXPECT_EQ(facts.frontend().facts().speed_gbps(), 25);
    EXPECT_EQ(facts.frontend().facts().ip().mtu(), 1500);
    EXPECT_EQ(
        facts.frontend().facts().nics(0).pci_address() == facts.rails(0).facts().pci_address(),
        host == 1);
  }
}

TEST(FaultsFile, ExplainsTheWorkloadsFaults) {
  const Fabric fabric(Pod());
  const TempFolder folder;
  const std::pair<std::string, std::string> cases[] = {
      {R"({part: "port:gpu002/0", fault: outage, time: 2s})", "'at: 90s'"},
      {R"({part: "port:gpu002/0", fault: outage, at: 1s, time: 0})", "out of range"},
      {R"({part: "port:gpu002/0", fault: dip, at: 1s, time: 2s})", "'factor: 0.5'"},
      {R"({part: "port:gpu002/0", fault: blackhole, at: 1s})", "belongs to an 'outage' or 'dip'"},
      {R"({part: "switch:leaf001", fault: overheat, at: 1s, time: 2s})", "is a NIC's;"},
      {R"({part: "switch:spine01", fault: no_pfc})", "a NIC's or a leaf's"},
      {R"({part: "port:gpu002/0", fault: late_ecn})", "write switch:LEAF"},
      {R"({part: "port:gpu002/0", fault: leak})", "add 'tenants'"},
      {R"({part: "host:gpu002", fault: shared_nic})", "add 'frontend'"},
      {R"({part: "port:gpu002/0", fault: slow_frontend, factor: 0.5})", "write host:HOST"},
      {R"({part: "port:gpu002/0", fault: silent, direction: up})", "no direction"}};
  for (const auto& [entry, words] : cases) {
    const std::string error =
        sim::LoadFaultsFile(folder.Write("faults.yaml", "- " + entry), fabric).status().ToString();
    EXPECT_THAT(error, HasSubstr("faults.yaml:1: ")) << entry;
    EXPECT_THAT(error, HasSubstr(words));
  }
}

}  // namespace

}  // namespace railcheck
