// Surveying ports and bringing connections up, through the agent's protocol.
#include <cerrno>

#include "common/proto_text.h"
#include "tests/agent/two_hosts.h"

namespace railcheck::agent {
namespace {

using Gids = TwoHosts;
using BringUp = TwoHosts;
using Ports = TwoHosts;
using Memory = TwoHosts;

TEST_F(Gids, ChoosesRoutableRoceV2) {
  const auto used = Establish();
  EXPECT_EQ(used.a.gid_index(), 3);
  EXPECT_FALSE(used.a.ipv6());
  ExpectAllProbesPass();
}

TEST_F(Gids, AForcedIndexThatCannotWorkIsNamed) {
  Survey();
  const std::pair<uint32_t, const char*> cases[] = {{0, "fe80::1:0, which is RoCE v1"},
                                                    {1, "fe80::1:0, which is link-local"},
                                                    {2, "10.0.1.1, which is RoCE v1"},
                                                    {9, "an empty slot"}};
  for (const auto& [index, words] : cases) {
    settings_.set_gid_index(index);
    EXPECT_TRUE(Is(Prepare(index).a.ends(0).problem(), v1::OUTCOME_BAD_GID_INDEX, words));
  }
  settings_.set_gid_index(3);
  EXPECT_EQ(Connect(Prepare(3)).a.ends(0).gid_index(), 3);
}

TEST_F(Gids, HolesInTheTableAreSkipped) {
  a_.nic().gids = {{0, "::"}, {1, "fe80::"}, {6, "10.0.1.1", false}, {7, "10.0.1.1"}};
  EXPECT_EQ(Survey().a.rails(0).facts().gid_index(), 7);
  EXPECT_EQ(Connect(Prepare(1)).a.ends(0).gid_index(), 7);
  ExpectAllProbesPass();
}

TEST_F(Gids, AnIpv6OnlyPeerIsMetOnItsUniqueLocalAddress) {
  a_.nic().gids = {{1, "fe80::1"}, {2, "fd00:1::1", false}, {3, "fd00:1::1"}};
  b_.nic().gids.push_back({5, "fd00:2::1"});
  const auto used = Establish();
  EXPECT_EQ(used.a.gid_index(), 3);
  EXPECT_EQ(used.b.gid_index(), 5);
  EXPECT_TRUE(used.a.ipv6() && used.b.ipv6());
  ExpectAllProbesPass();
}

TEST_F(Gids, LinkLocalServesOnlyWhereNoRouterIs) {
  a_.nic().gids = {{1, "fe80::1"}};
  Survey();
  EXPECT_TRUE(Is(Prepare(1).a.ends(0).problem(), v1::OUTCOME_NO_GID, "no routable GID"));
  prepare_.set_allow_link_local(true);
  EXPECT_EQ(Connect(Prepare(2)).b.ends(0).gid_index(), 1);
  ExpectAllProbesPass(2);
}

TEST_F(Gids, NoCommonFamilyIsNamedAtBothEnds) {
  a_.nic().gids = {{3, "fd00::1"}};
  const auto used = Establish();
  EXPECT_TRUE(Is(used.a.problem(), v1::OUTCOME_NO_GID, "address family"));
  EXPECT_TRUE(Is(used.b.problem(), v1::OUTCOME_NO_GID, "fd00::1"));
}

TEST_F(Gids, AVlanInThePeersSubnetIsChosen) {
  a_.nic().gids.push_back({5, "172.16.0.1", true, 9});
  b_.nic().gids.push_back({7, "172.16.0.2", true, 9});
  a_.sysfs.Write("class/infiniband/mlx5_0/ports/1/gid_attrs/ndevs/5", "eth0.100");
  a_.sysfs.Write("class/net/eth0.100/uevent", "DEVTYPE=vlan\nINTERFACE=eth0.100");
  const auto used = Establish();
  EXPECT_EQ(used.a.gid_index(), 5);
  EXPECT_EQ(used.b.gid_index(), 7);
  EXPECT_TRUE(used.a.vlan());
  ExpectAllProbesPass();
}

TEST_F(Gids, AnIndexThatMovesIsFollowed) {
  Survey();
  const auto prepared = Prepare(1);
  Change([&] { a_.nic().gids[3].index = 11; });
  EXPECT_EQ(Connect(prepared).a.ends(0).gid_index(), 11);
  ExpectAllProbesPass();
}

TEST_F(BringUp, EthernetWithALidIsStillRoce) {
  a_.nic().lid = b_.nic().lid = 1;
  Establish();
  EXPECT_EQ(a_.nic().connected.at(0).ah_attr.is_global, 1);
  ExpectAllProbesPass();
}

TEST_F(BringUp, InfiniBandGoesByLid) {
  a_.nic() = {.link_layer = IBV_LINK_LAYER_INFINIBAND, .lid = 5};
  b_.nic() = {.link_layer = IBV_LINK_LAYER_INFINIBAND, .lid = 6};
  Establish();
  EXPECT_EQ(a_.nic().connected.at(0).ah_attr.is_global, 0);
  EXPECT_EQ(a_.nic().connected.at(0).ah_attr.dlid, 6);
  ExpectAllProbesPass();
}

TEST_F(BringUp, InfiniBandAndEthernetDoNotMix) {
  a_.nic() = {.link_layer = IBV_LINK_LAYER_INFINIBAND, .lid = 5};
  EXPECT_TRUE(Is(Establish().b.problem(), v1::OUTCOME_SETUP_ERROR, "InfiniBand"));
}

TEST_F(BringUp, BothEndsCarryTheClassAndTheirOwnLabels) {
  prepare_.set_traffic_class(106);
  prepare_.set_service_level(3);
  end_.set_spread(true);
  end_.set_queue_pairs(3);
  Establish();
  std::vector<uint32_t> labels;
  for (TestAgent* agent : {&a_, &b_}) {
    for (const ibv_qp_attr& qp : agent->nic().connected) {
      EXPECT_EQ(qp.ah_attr.grh.traffic_class, 106);
      EXPECT_EQ(qp.ah_attr.sl, 3);
      EXPECT_EQ(qp.ah_attr.grh.hop_limit, 255);
      EXPECT_EQ(qp.retry_cnt, 6);
      EXPECT_EQ(qp.timeout, 16);
      labels.push_back(qp.ah_attr.grh.flow_label);
    }
  }
  EXPECT_EQ(labels, (std::vector<uint32_t>{0xfffff, 1, 2, 0x222, 0x223, 0x224}));
}

TEST_F(BringUp, ASteeredRoundTellsItsQueuePairsAndTakesALabelForEach) {
  prepare_.set_steered(true);
  end_.set_queue_pairs(2);
  Survey();
  const Both<v1::Prepared> prepared = Prepare(1);
  v1::ControllerMessage order = ConnectTo(prepared.b);
  for (const uint32_t label : {77, 5})
    order.mutable_connect()->mutable_ends(0)->add_flow_labels(label);
  a_.Send(order);
  a_.Next();
  ASSERT_EQ(prepared.b.ends(0).queue_pairs_size(), 2);
  for (const int i : {0, 1}) {
    EXPECT_EQ(a_.nic().connected.at(i).dest_qp_num, prepared.b.ends(0).queue_pairs(i));
    EXPECT_EQ(a_.nic().connected.at(i).ah_attr.grh.flow_label, i == 0 ? 77 : 5);
  }
}

TEST_F(BringUp, UsesEceOnlyWhereItIsAskedForAndBothEndsOfferIt) {
  a_.nic().ece_options = 0b011;
  end_.set_queue_pairs(2);
  Survey();
  prepare_.set_ece(true);
  EXPECT_FALSE(Connect(Prepare(1)).a.ends(0).ece());
  b_.nic().ece_options = 0b110;
  prepare_.set_ece(false);
  EXPECT_FALSE(Connect(Prepare(2)).a.ends(0).ece());
  prepare_.set_ece(true);
  EXPECT_TRUE(Connect(Prepare(3)).a.ends(0).ece());
  for (TestAgent* agent : {&a_, &b_})
    EXPECT_EQ(agent->nic().ece_in_use, (std::vector<uint32_t>{0b010, 0b010}));
}

TEST_F(BringUp, AnInitiatorSetsTheEceOptionsThatItsTargetAccepted) {
  a_.nic().ece_options = 0b0111;
  b_.nic().ece_options = 0b1110;
  end_.set_queue_pairs(1);
  prepare_.set_ece(true);
  Survey();
  for (const uint32_t accepted : {0b0100U, 0U}) {
    const Both<v1::Prepared> prepared = Prepare(accepted + 1);
    EXPECT_EQ(prepared.a.ends(0).ece_options(), 0b0111);
    b_.Send(ConnectTo(prepared.a));
    EXPECT_NE(b_.Next().connected().ends(0).ece_options(), 0);
    v1::ControllerMessage order = ConnectTo(prepared.b);
    order.mutable_connect()->mutable_ends(0)->set_ece_options(accepted);
    a_.Send(order);
    EXPECT_EQ(a_.Next().connected().ends(0).ece(), accepted != 0);
  }
  EXPECT_EQ(a_.nic().ece_in_use, std::vector<uint32_t>{0b0100});
}

TEST_F(BringUp, AnInitiatorTakesNothingButEchoes) {
  Establish();
  EXPECT_EQ(a_.nic().connected.at(0).qp_access_flags, IBV_ACCESS_REMOTE_WRITE);
  EXPECT_EQ(a_.nic().connected.at(1).qp_access_flags, 0);
  EXPECT_EQ(b_.nic().connected.at(1).ah_attr.grh.flow_label, 0x222);
}

TEST_F(BringUp, TheSmallestMtuAndReadDepthAreUsed) {
  a_.nic().max_reads = 128;
  b_.nic().mtu = IBV_MTU_1024;
  const auto used = Establish();
  EXPECT_EQ(used.a.read_depth(), 16);
  EXPECT_EQ(used.a.mtu(), 1024);
  ExpectAllProbesPass();
  settings_.set_mtu(512);
  EXPECT_EQ(Connect(Prepare(2)).b.ends(0).mtu(), 512);
}

TEST_F(BringUp, InlineStepsDownToWhatIsGranted) {
  a_.nic().max_inline = 101;
  b_.nic().grants_inline = false;
  const auto used = Establish();
  EXPECT_EQ(used.a.inline_bytes(), 101);
  EXPECT_EQ(used.b.inline_bytes(), 0);
  ExpectAllProbesPass();
  EXPECT_GT(a_.nic().inlined, 0);
  EXPECT_EQ(b_.nic().inlined, 0);
}

TEST_F(BringUp, AnUnresolvedNeighbourCostsOnlyItsPort) {
  a_.nic(1).rtr_error = ETIMEDOUT;
  a_.nic(1).hold_rtr = true;
  Survey();
  a_.Send(ConnectTo(Prepare(2, {1}).b));
  Connect(Prepare(1));
  ExpectAllProbesPass();
  Change([&] { a_.nic(1).hold_rtr = false; });
  EXPECT_TRUE(Is(a_.Next().connected().ends(0).problem(), v1::OUTCOME_NEIGHBOUR_UNRESOLVED,
                 "mlx5_1 to 10.1.2.1"));
  a_.Send("start { round: 2 flows { connection: 1 probe: PROBE_WRITE_BW } }");
  EXPECT_TRUE(Is(a_.Next().report().flows(0).problem(), v1::OUTCOME_NEIGHBOUR_UNRESOLVED));
}

TEST_F(BringUp, SettingsThatCannotWorkAreSetUpErrors) {
  Survey();
  const v1::ProbeSettings good = settings_;
  const std::pair<const char*, std::function<void()>> cases[] = {
      {"message_size is 0", [&] { settings_.set_message_size(0); }},
      {"allows 1 to 32768", [&] { settings_.set_queue_depth(40000); }},
      {"mtu is 9000", [&] { settings_.set_mtu(9000); }},
  };
  uint32_t round = 0;
  for (const auto& [words, spoil] : cases) {
    settings_ = good;
    spoil();
    EXPECT_TRUE(Is(Prepare(++round).a.ends(0).problem(), v1::OUTCOME_SETUP_ERROR, words));
  }
}

TEST_F(BringUp, AMangledEndpointIsRefused) {
  Survey();
  auto prepared = Prepare(1);
  prepared.a.mutable_ends(0)->set_endpoint("\xff");
  prepared.b.mutable_ends(0)->set_endpoint("");
  const auto connected = Connect(prepared);
  EXPECT_TRUE(Is(connected.a.ends(0).problem(), v1::OUTCOME_SETUP_ERROR, "does not match"));
  EXPECT_TRUE(Is(connected.b.ends(0).problem(), v1::OUTCOME_SETUP_ERROR, "cannot be parsed"));
}

TEST_F(Ports, AreSelectedByDeviceNetdevOrPciAddress) {
  a_.sysfs.Link("class/infiniband/mlx5_1/device", "devices/0000:c1:00.0");
  a_.sysfs.Link("devices/0000:c1:00.0/driver", "drivers/mlx5_core");
  a_.sysfs.Write("devices/0000:c1:00.0/numa_node", "0");
  a_.sysfs.Write("devices/0000:c1:00.0/net/eth1/dev_port", "0");
  for (const std::string selector : {"mlx5_1", "mlx5_1:1", "eth1", "0000:c1:00.0", "C1:00.0"}) {
    a_.Send("survey { rails { selector: '" + selector + "' } }");
    v1::PortFacts facts = a_.Next().surveyed().rails(0).facts();
    EXPECT_EQ(facts.gids(0).index(), 3);
    facts.clear_gids();
    facts.clear_pcie();
    facts.clear_ip();
    facts.clear_wires();
    facts.clear_unknowns();
    facts.clear_traits();
    EXPECT_EQ(ProtoLine(facts),
              R"(device: "mlx5_1" port: 1 netdev: "eth1" pci_address: "0000:c1:00.0" )"
              R"(driver: "mlx5_core" link_layer: "Ethernet" state: "active" speed_gbps: 400 )"
              R"(active_mtu: 4096 firmware: "28.39.1002" gid_index: 3 numa_node: 0 )"
              R"(default_route: false)")
        << selector;
  }
}

TEST_F(Ports, AnUnknownSpeedCodeFallsBackOnTheNetdev) {
  a_.nic(1).active_speed = b_.nic(1).active_speed = 0;
  a_.sysfs.Write("class/infiniband/mlx5_1/ports/1/gid_attrs/ndevs/0", "eth1");
  a_.sysfs.Write("class/net/eth1/speed", "800000");
  const auto surveyed = Survey();
  EXPECT_EQ(surveyed.a.rails(0).facts().speed_gbps(), 400);
  EXPECT_EQ(surveyed.a.rails(1).facts().speed_gbps(), 800);
  EXPECT_FALSE(surveyed.b.rails(1).facts().has_speed_gbps());
}

TEST_F(Ports, TheDefaultRouteMayLeaveThroughAVlan) {
  a_.nic(1).gids.push_back({5, "192.0.2.1", true, 9});
  a_.default_routes = {9};
  b_.default_routes = std::nullopt;
  const auto surveyed = Survey();
  EXPECT_FALSE(surveyed.a.rails(0).facts().default_route());
  EXPECT_TRUE(surveyed.a.rails(1).facts().default_route());
  EXPECT_FALSE(surveyed.b.rails(0).facts().has_default_route());
}

TEST_F(Ports, HelloListsOnlyTheDevicesThatMatch) {
  a_.verbs->nics["bnxt_re0"];
  EXPECT_EQ(a_.dispatcher.Hello("gpu1").hello().ports_size(), 2);
  EXPECT_EQ(a_.verbs->live.contexts, 0);
}

TEST_F(Ports, EachThatCannotServeSaysWhy) {
  a_.verbs->nics.erase("mlx5_1");
  a_.nic(0).transport = IBV_TRANSPORT_IWARP;
  b_.nic(0).open_error = EACCES;
  b_.nic(1).state = IBV_PORT_DOWN;
  const auto surveyed = Survey();
  EXPECT_TRUE(Is(surveyed.a.rails(0).problem(), v1::OUTCOME_SETUP_ERROR, "iWARP"));
  EXPECT_TRUE(Is(surveyed.a.rails(1).problem(), v1::OUTCOME_NO_DEVICE, "sees mlx5_0"));
  EXPECT_TRUE(Is(surveyed.b.rails(0).problem(), v1::OUTCOME_SETUP_ERROR, "/dev/infiniband"));
  EXPECT_TRUE(Is(surveyed.b.rails(1).problem(), v1::OUTCOME_PORT_DOWN, "mlx5_1 port 1 is down"));
  const auto prepared = Prepare(1, {1});
  EXPECT_TRUE(Is(prepared.a.ends(0).problem(), v1::OUTCOME_NO_DEVICE));
  EXPECT_TRUE(Is(prepared.b.ends(0).problem(), v1::OUTCOME_PORT_DOWN));
}

TEST_F(Ports, TheStateIsReadForEachRound) {
  Survey();
  Change([&] { a_.nic().state = IBV_PORT_DOWN; });
  EXPECT_TRUE(Is(Prepare(1).a.ends(0).problem(), v1::OUTCOME_PORT_DOWN));
  Change([&] { a_.nic().state = IBV_PORT_ACTIVE; });
  EXPECT_TRUE(IsFine(Prepare(2).a.ends(0).problem()));
}

TEST_F(Memory, IsRegisteredOnceOverManyRounds) {
  Establish();
  for (uint32_t round = 2; round < 40; ++round) {
    Connect(Prepare(round));
    for (TestAgent* agent : {&a_, &b_}) agent->Send("release: " + std::to_string(round - 1));
  }
  ExpectAllProbesPass(39);
  EXPECT_EQ(a_.nic().registrations, 1);
  WaitUntil([&] { return a_.verbs->live.qps == 2; });
}

TEST_F(Memory, RelaxedOrderingIsSwitchable) {
  Establish();
  EXPECT_NE(a_.nic().last_access & IBV_ACCESS_RELAXED_ORDERING, 0);
  settings_.set_relaxed_ordering(false);
  Prepare(2);
  EXPECT_EQ(a_.nic().last_access & IBV_ACCESS_RELAXED_ORDERING, 0);
}

TEST_F(Memory, ALowLimitIsNamedWithItsFix) {
  settings_.set_message_size(20 << 10);  // The buffer is then exactly 64 KiB.
  a_.verbs->memlock_limit = 64 << 10;
  b_.verbs->memlock_limit = 32 << 10;
  Survey();
  const auto prepared = Prepare(1);
  EXPECT_TRUE(Is(prepared.a.ends(0).problem(), v1::OUTCOME_MEMLOCK,
                 "completion queue on mlx5_0: the locked-memory limit is 64 KiB"));
  EXPECT_TRUE(Is(prepared.b.ends(0).problem(), v1::OUTCOME_MEMLOCK, "LimitMEMLOCK=infinity"));
}

TEST_F(Memory, EightMibHoldTheDefaultsOnTwoPorts) {
  settings_.set_message_size(64 << 10);
  settings_.set_queue_depth(128);
  settings_.set_queue_pairs(4);
  a_.verbs->memlock_limit = 8 << 20;
  Survey();
  for (uint32_t round = 1; round <= 4; ++round) Connect(Prepare(round, {0, 1, 2, 3}));
}

}  // namespace
}  // namespace railcheck::agent
