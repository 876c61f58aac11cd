// The audit of a made-up host's ports: their settings, counters and cables.

#include "agent/host/audit.h"

#include <gmock/gmock.h>

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/proto_text.h"
#include "tests/agent/made_up_host.h"

namespace railcheck::agent {
namespace {

using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST_F(Host, ThatIsAllReadableHasNothingUnknown) {
  const v1::PortFacts& port = Audit();
  EXPECT_EQ(UnknownIn(seen_.host) + UnknownIn(port) + UnknownIn(port.wires().at(0)), "");
  EXPECT_EQ(seen_.host.model() + ", " + seen_.host.kernel(), "Acme GPU Server 8, 6.8.0");
  EXPECT_EQ(seen_.host.memlock_bytes(), 8 << 20);
  EXPECT_EQ(seen_.host.sysctls().at("net.core.wmem_max"), 4194304);
  EXPECT_EQ(port.board_id() + " " + port.driver_version(), "MT_0000000001 24.10-1.1.4");
  EXPECT_EQ(port.speed_gbps(), 400);
  EXPECT_EQ(port.gid_index(), 3);
  EXPECT_EQ(ProtoLine(port.ip()),
            R"(netdev: "eth0" mtu: 9000 addresses: "10.0.0.2/24" arp_ignore: 0 arp_announce: 0 )"
            R"(arp_filter: 0 source_routed: false)");
  const v1::WireFacts& wire = port.wires(0);
  EXPECT_EQ(wire.link_downs(), 2);
  EXPECT_EQ(ProtoLine(wire.qos()),
            "pfc_priorities: 8 trusts_dscp: true priority_of_dscp { key: 26 value: 3 } "
            "priority_of_dscp { key: 48 value: 6 } ecn_priorities: 255 dcqcn_priorities: 8");
  EXPECT_EQ(wire.module().lanes_size(), 4);
  EXPECT_FALSE(wire.has_neighbour());
  EXPECT_EQ(wire.lldp_listened_seconds(), 40);
}

TEST_F(Host, NamesEachPrivilegeThatTheAgentLacks) {
  kernel_.privileged = false;
  files_.Write(absl::StrCat(kDown, "/config"), Config(0).substr(0, 63));
  EXPECT_EQ(UnknownIn(Audit()), "acs_redirect:CAP_SYS_ADMIN");
  EXPECT_FALSE(Audit().pcie().bridges(0).has_acs_redirect());
  EXPECT_EQ(UnknownIn(Wire()), "neighbour:CAP_NET_RAW module:CAP_NET_ADMIN");
  EXPECT_FALSE(Wire().has_module() || Wire().has_lldp_listened_seconds());
  EXPECT_EQ(Wire().qos().pfc_priorities(), 8);
}

TEST_F(Host, TellsTrustOnlyWhereTheDriverDoes) {
  kernel_.netdevs["eth0"].apps.clear();
  EXPECT_THAT(ProtoLine(Wire().qos()), HasSubstr("trusts_dscp: false"));
  EXPECT_EQ(UnknownIn(Wire()), "");
  files_.Write("class/net/eth0/qos/trust", "dscp");
  EXPECT_TRUE(Wire().qos().trusts_dscp());
  EXPECT_EQ(UnknownIn(Wire()), "priority_of_dscp");

  Remove("class/net/eth0/qos");
  Remove("class/net/eth0/ecn");
  Remove(nic_ + "/driver");
  files_.Link(nic_ + "/driver", "bus/pci/drivers/bnxt_en");
  kernel_.netdevs["eth0"].statistics = {{"rx_fcs_err_frames", 0}};
  EXPECT_EQ(ProtoLine(Wire().qos()), "pfc_priorities: 8");
  EXPECT_EQ(UnknownIn(Wire()), "trusts_dscp priority_of_dscp ecn_priorities dcqcn_priorities");
  kernel_.netdevs["eth0"].pfc.reset();
  EXPECT_FALSE(Wire().has_qos());
  EXPECT_THAT(UnknownIn(Wire()), testing::StartsWith("pfc_priorities trusts_dscp"));
}

TEST_F(Host, OfAnotherVendorHasABoardAndWideCounters) {
  Remove("class/infiniband/mlx5_0/board_id");
  Remove(nic_ + "/driver");
  files_.Link(nic_ + "/driver", "bus/pci/drivers/bnxt_en");
  Write(nic_ + "/", {{"subsystem_vendor", "0x14e4"}, {"subsystem_device", "0x9140"}});
  EXPECT_EQ(Audit().board_id(), "14e4:9140");
  EXPECT_EQ(Audit().driver_version(), "6.8.0");
  EXPECT_THAT(CountersOf(Audit()), HasSubstr("sequence_naks=0/64"));
}

TEST_F(Host, CountsNoEventOnBothThePortAndItsWire) {
  kernel_.netdevs["eth0"].uncorrectable_blocks = 2;
  kernel_.netdevs["eth0"].statistics["tx_prio0_bytes"] = 9;
  EXPECT_EQ(CountersOf(Audit()), "sequence_naks=0/32 sent_bytes=100/64");
  EXPECT_EQ(CountersOf(Wire()),
            "crc_errors=7/64 sent_bytes_priority_0=9/64 sent_bytes_priority_3=90/64 "
            "uncorrected_blocks=2/64");
}

TEST_F(Host, CountsDataInFourBytesAtAnyWidth) {
  Write(kPort, {{"rate", "100 Gb/sec (2X HDR)"}, {"counters/port_xmit_data", "3125000000"}});
  EXPECT_THAT(CountersOf(Audit()), HasSubstr("sent_bytes=12500000000/64"));
}

TEST_F(Host, WithoutAPerformanceAgentHasUnknownCounters) {
  Remove(absl::StrCat(kPort, "hw_counters"));
  Write(absl::StrCat(kPort, "counters/"),
        {{"port_xmit_data", "N/A (no PMA)"}, {"port_rcv_errors", "N/A (no PMA)"}});
  const v1::PortFacts& port = Audit();
  EXPECT_EQ(CountersOf(port), "");
  ASSERT_EQ(UnknownIn(port), "counters");
  EXPECT_THAT(port.unknowns(0).reason(), HasSubstr("N/A (no PMA)"));
  EXPECT_EQ(port.pcie().width(), 16);
  EXPECT_THAT(CountersOf(port.wires(0)), HasSubstr("sent_bytes=99/64"));
}

TEST_F(Host, LeavesOutCountersThatAreInvalidOrFull) {
  Write(kPort, {{"hw_counters/out_of_sequence", "18446744073709551615"},
                {"counters/link_downed", "255"},
                {"counters/symbol_error", "255"}});
  EXPECT_EQ(CountersOf(Audit()), "sequence_naks=0/32 symbol_errors=255/16 sent_bytes=100/64");
  EXPECT_EQ(UnknownIn(Audit()), "counters.out_of_sequence counters.link_downs");
}

TEST_F(Host, NamesAnUnreadableCounterThatItsWireLacksToo) {
  Remove(absl::StrCat(kPort, "hw_counters"));
  Write(absl::StrCat(kPort, "counters/"), {{"port_xmit_data", "N/A"}, {"symbol_error", "N/A"}});
  EXPECT_EQ(UnknownIn(Audit()), "counters.symbol_errors counters");
}

TEST_F(Host, TellsFecStatisticsThatFailedFromNone) {
  EXPECT_EQ(UnknownIn(Wire()), "");
  kernel_.netdevs["eth0"].uncorrectable_blocks = absl::UnknownError("Input/output error");
  EXPECT_EQ(UnknownIn(Wire()), "counters.uncorrected_blocks");
  kernel_.netdevs["eth0"].statistics["rx_pcs_symbol_err_phy"] = 0;
  EXPECT_EQ(UnknownIn(Wire()), "");
}

TEST_F(Host, WithTwoNicsInASubnetShowsHowEachIsRouted) {
  AddNic(absl::StrCat(kDown, "/0000:13:00.1"), "eth1", 3);
  AddRdmaDevice("mlx5_1", absl::StrCat(kDown, "/0000:13:00.1"), "eth1");
  EXPECT_THAT(Audit(1).ip().addresses(), ElementsAre("10.0.0.3/24"));
  kernel_.AddSourceRule("10.0.0.0", 24, 100);
  kernel_.AddSourceRule("10.0.0.2", 32, 254);
  kernel_.AddSourceRule("10.0.0.3", 32, 1001);
  EXPECT_FALSE(Audit(0).ip().source_routed());
  EXPECT_TRUE(Audit(1).ip().source_routed());
  SetArp("all", "1");
  SetArp("eth1", "2");
  EXPECT_EQ(Audit(0).ip().arp_ignore(), 1);
  EXPECT_EQ(Audit(1).ip().arp_announce(), 2);

  kernel_.routes = {{"192.0.2.9", 3}, {"2001:db8::9", 2}};
  controller_ = "192.0.2.9";
  EXPECT_THAT(ProtoLine(Audit(0).ip()), HasSubstr("reaches_controller: false"));
  EXPECT_TRUE(Audit(1).ip().reaches_controller());
  controller_ = "2001:db8::9";
  EXPECT_TRUE(Audit(0).ip().reaches_controller());
  controller_ = "192.0.2.10";
  EXPECT_EQ(UnknownIn(Audit()), "reaches_controller");
}

TEST_F(Host, TakesItsAddressesFromTheVlanOfItsBestGid) {
  AddNetdev("devices/virtual", "eth0.7", 9);
  Write("class/net/eth0.7/", {{"uevent", "DEVTYPE=vlan"}, {"mtu", "1500"}});
  files_.Write(absl::StrCat(kPort, "gid_attrs/ndevs/3"), "eth0.7");
  kernel_.AddAddress(9, "fd00::2", 64);
  kernel_.routes[controller_ = "192.0.2.9"] = 9;
  EXPECT_THAT(ProtoLine(Audit().ip()),
              ContainsRegex("netdev: .eth0.7. mtu: 1500 addresses: .fd00::2/64.*controller: true"));
  EXPECT_EQ(Wire().netdev(), "eth0");
}

TEST_F(Host, HasAWireForEachMemberOfAnyBond) {
  AddNic(absl::StrCat(kDown, "/0000:13:00.1"), "eth1", 3);
  AddNetdev("devices/virtual", "bond0", 9);
  files_.Write(absl::StrCat(kPort, "gid_attrs/ndevs/0"), "bond0");
  kernel_.netdevs["eth1"].module.reset();
  Write("class/net/", {{"eth0/operstate", "up"}, {"eth1/operstate", "down"}});
  for (const auto& [mode, members] : {std::pair("802.3ad 4", 2), {"active-backup 1", 0}}) {
    Write("class/net/bond0/bonding/", {{"mode", mode}, {"slaves", "eth1 eth0"}});
    const v1::PortFacts& port = Audit();
    EXPECT_EQ(port.members_size(), members);
    ASSERT_EQ(port.wires_size(), 2);
    EXPECT_TRUE(port.wires(0).up() && port.wires(1).has_up() && !port.wires(1).up());
    EXPECT_EQ(port.wires(0).netdev() + ":" + UnknownIn(port.wires(0)), "eth0:");
    EXPECT_EQ(port.wires(1).netdev() + ":" + UnknownIn(port.wires(1)), "eth1:module");
  }
  files_.Write("class/net/bond0/bonding/slaves", "");
  EXPECT_EQ(Wire().netdev(), "bond0");
}

TEST_F(Host, ReadsAVfsLinkAndCableFromItsPhysicalFunction) {
  const std::string vf = absl::StrCat(kDown, "/0000:13:00.2");
  AddNic(vf, "eth0v0", 3);
  AddRdmaDevice("mlx5_1", vf, "eth0v0");
  files_.Write(vf + "/current_link_width", "0");
  files_.Link(vf + "/physfn", nic_);
  files_.Write(nic_ + "/net/a_representor/phys_port_name", "pf0vf0");
  const v1::PortFacts& port = Audit(1);
  EXPECT_EQ(port.pci_address() + " " + port.physical_function(), "0000:13:00.2 0000:13:00.0");
  EXPECT_EQ(port.pcie().width(), 16);
  EXPECT_EQ(port.ip().netdev() + " " + port.wires().at(0).netdev(), "eth0v0 eth0");
}

TEST_F(Host, KnowsThatSoftRoceHasNoHardware) {
  AddNetdev("devices/virtual", "veth0", 9);
  files_.Write("class/net/veth0/statistics/rx_bytes", "5");
  AddRdmaDevice("rxe0", "", "veth0");
  files_.Write("class/infiniband/rxe0/parent", "veth0");
  const v1::PortFacts& port = Audit(1);
  EXPECT_FALSE(port.has_pcie() || port.has_board_id());
  EXPECT_EQ(UnknownIn(port), "");
  EXPECT_EQ(ProtoLine(port.wires().at(0)),
            R"(netdev: "veth0" link_downs: 2 lldp_listened_seconds: 0 )"
            R"(counters { name: "received_bytes" source: "rx_bytes" value: 5 bits: 64 })");
}

TEST_F(Host, GivesUpOnSlowModulesAndOnNothingElse) {
  module_time_ = {};
  ASSERT_EQ(UnknownIn(Wire()), "module");
  EXPECT_THAT(Wire().unknowns(0).reason(), HasSubstr("too slowly"));
}

}  // namespace
}  // namespace railcheck::agent
