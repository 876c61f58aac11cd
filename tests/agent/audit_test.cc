// The audit and `inspect`, on a made-up host.
#include "agent/host/audit.h"

#include <gmock/gmock.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/host/port_basics.h"
#include "agent/inspect/inspect.h"
#include "agent/inspect/tables.h"
#include "tests/agent/fake_kernel.h"
#include "tests/agent/two_hosts.h"

namespace railcheck::agent {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;

// A root port, and a switch whose two downstream ports hold the NIC and the GPU.
constexpr char kRoot[] = "devices/pci0000:10/0000:10:01.0";
constexpr char kUp[] = "devices/pci0000:10/0000:10:01.0/0000:11:00.0";
constexpr char kDown[] = "devices/pci0000:10/0000:10:01.0/0000:11:00.0/0000:12:00.0";
constexpr char kPort[] = "class/infiniband/mlx5_0/ports/1/";

// A bridge's configuration space: AER, and then ACS with this control word.
std::string Config(uint16_t acs_control) {
  std::string config(4096, '\0');
  config.replace(0x100, 4, "\x01\x00\x81\x14", 4);
  config.replace(0x148, 6, "\x0d\x00\x01\x00\x1f\x00", 6);
  config[0x14e] = acs_control;
  return config;
}

// Each unknown fact, with any privilege after a colon.
template <typename Facts>
std::string UnknownIn(const Facts& facts) {
  return absl::StrJoin(facts.unknowns(), " ", [](std::string* out, const v1::Unknown& unknown) {
    EXPECT_FALSE(unknown.reason().empty());
    absl::StrAppend(out, unknown.fact(), unknown.privilege().empty() ? "" : ":",
                    unknown.privilege());
  });
}

template <typename Facts>
std::string CountersOf(const Facts& facts) {
  return absl::StrJoin(facts.counters(), " ", [](std::string* out, const v1::Counter& counter) {
    absl::StrAppend(out, counter.name(), "=", counter.value(), "/", counter.bits());
  });
}

// One ConnectX under OFED and one GPU, of which everything can be read.
class Host : public testing::Test {
 protected:
  Host() {
    Write("class/dmi/id/", {{"sys_vendor", "Acme"}, {"product_name", "GPU Server 8"}});
    kernel_.sysctls = {{"kernel/osrelease", "6.8.0"},
                       {"net/core/rmem_max", "212992"},
                       {"net/core/wmem_max", "4194304"}};
    SetArp("all", "0");
    for (const char* bridge : {kRoot, kUp, kDown}) {
      AddFunction(bridge, "0x1000", "0x060400");
      files_.Write(absl::StrCat(bridge, "/config"), Config(0));
    }
    AddFunction(gpu_, "0x10de", "0x030200");
    files_.Link(gpu_ + "/driver", "bus/pci/drivers/nvidia");
    AddFunction(absl::StrCat(kRoot, "/0000:11:01.0"), "0x10de", "0x068000");  // An NVSwitch.
    AddFunction("devices/pci0000:00/0000:00:05.0", "0x1a03", "0x030000");     // The BMC.
    Write("module/", {{"nvidia/taint", "OE"}, {"mlx5_core/version", "24.10-1.1.4"}});
    files_.Link("bus/pci/drivers/mlx5_core/module", "module/mlx5_core");
    AddNic(nic_, "eth0", 2);
    AddRdmaDevice("mlx5_0", nic_, "eth0");
  }

  void Write(const std::string& folder, const std::map<std::string, std::string>& lines) const {
    for (const auto& [name, line] : lines) files_.Write(folder + name, line);
  }
  void Remove(const std::string& path) const {
    EXPECT_GT(std::filesystem::remove_all(files_.root() + "/" + path), 0) << path;
  }
  void SetArp(const std::string& scope, const std::string& value) {
    for (const char* name : {"arp_ignore", "arp_announce", "arp_filter"}) {
      kernel_.sysctls[absl::StrCat("net/ipv4/conf/", scope, "/", name)] = value;
    }
  }

  void AddFunction(const std::string& path, const char* vendor, const char* pci_class) const {
    Write(path + "/", {{"vendor", vendor},
                       {"class", pci_class},
                       {"numa_node", "1"},
                       {"current_link_speed", "32.0 GT/s PCIe"},
                       {"max_link_speed", "32.0 GT/s PCIe"},
                       {"current_link_width", "16"},
                       {"max_link_width", "16"},
                       {"aer_dev_correctable", "RxErr 0\nTOTAL_ERR_COR 0"},
                       {"aer_dev_fatal", "DLP 0\nTOTAL_ERR_FATAL 0"},
                       {"aer_dev_nonfatal", "DLP 0\nTOTAL_ERR_NONFATAL 0"}});
    files_.Link("bus/pci/devices" + path.substr(path.rfind('/')), path);
  }

  void AddNetdev(const std::string& parent, const std::string& name, int ifindex) {
    files_.Link("class/net/" + name, parent + "/net/" + name);
    Write("class/net/" + name + "/", {{"ifindex", absl::StrCat(ifindex)},
                                      {"mtu", "9000"},
                                      {"speed", "400000"},
                                      {"carrier_down_count", "2"}});
    SetArp(name, "0");
    kernel_.netdevs[name];
  }

  void AddNic(const std::string& function, const std::string& name, int ifindex) {
    AddFunction(function, "0x15b3", "0x020000");
    files_.Link(function + "/driver", "bus/pci/drivers/mlx5_core");
    AddNetdev(function, name, ifindex);
    files_.Link("class/net/" + name + "/device", function);
    for (int priority = 0; priority < 8; ++priority) {
      const std::string ecn = "class/net/" + name + "/ecn/";
      files_.Write(absl::StrCat(ecn, "roce_np/enable/", priority), "1");
      files_.Write(absl::StrCat(ecn, "roce_rp/enable/", priority), priority == 3 ? "1" : "0");
    }
    kernel_.netdevs[name] = {
        .pfc = 1 << 3,
        .apps = {{5, 3, 26}, {5, 6, 48}, {5, 1, 26}, {1, 2, 30}},
        .module = FakeEeprom::Cmis(),
        .statistics = {{"rx_crc_errors_phy", 7}, {"tx_bytes_phy", 99}, {"tx_prio3_bytes", 90}},
        .lldp = {.listened_seconds = 40}};
    kernel_.AddAddress(ifindex, absl::StrCat("10.0.0.", ifindex), 24);
    kernel_.AddAddress(ifindex, "fe80::1", 64);
  }

  void AddRdmaDevice(const std::string& name, const std::string& function, const char* netdev) {
    const std::string folder = "class/infiniband/" + name + "/";
    if (!function.empty()) files_.Link(folder + "device", function);
    Write(folder, {{"fw_ver", "28.39.1002"}, {"board_id", "MT_0000000001"}});
    Write(folder + "ports/1/", {{"state", "4: ACTIVE"},
                                {"link_layer", "Ethernet"},
                                {"rate", "100 Gb/sec (2X HDR)"},
                                {"gids/0", "fe80:0000:0000:0000:0000:0000:0000:0001"},
                                {"gids/1", "0000:0000:0000:0000:0000:0000:0000:0000"},
                                {"gids/2", "0000:0000:0000:0000:0000:ffff:0a00:0002"},
                                {"gids/3", "0000:0000:0000:0000:0000:ffff:0a00:0002"},
                                {"gid_attrs/types/0", "RoCE v2"},
                                {"gid_attrs/types/2", "IB/RoCE v1"},
                                {"gid_attrs/types/3", "RoCE v2"},
                                {"gid_attrs/ndevs/0", netdev},
                                {"gid_attrs/ndevs/3", netdev},
                                {"counters/port_xmit_data", "25"},
                                {"counters/port_rcv_errors", "7"},
                                {"hw_counters/packet_seq_err", "0"}});
  }

  const v1::PortFacts& Audit(int port = 0) {
    const Sysfs sysfs(files_.root());
    seen_.ports = PortsInSysfs(sysfs, "*");
    std::vector<v1::PortFacts*> ports;
    for (v1::PortFacts& facts : seen_.ports) {
      facts.set_active_mtu(4096);
      ports.push_back(&facts);
    }
    seen_.host = AuditHost({sysfs, kernel_, controller_, "44.0", std::optional<uint64_t>(8 << 20),
                            [this] { return dma_buf_; }, module_time_},
                           ports);
    return seen_.ports.at(port);
  }
  const v1::WireFacts& Wire() { return Audit().wires().at(0); }
  const v1::HostFacts& HostFacts() {
    Audit();
    return seen_.host;
  }

  const std::string nic_ = absl::StrCat(kDown, "/0000:13:00.0");
  const std::string gpu_ = absl::StrCat(kUp, "/0000:12:01.0/0000:14:00.0");
  const FakeSysfs files_;
  FakeKernel kernel_;
  std::string controller_;
  absl::StatusOr<bool> dma_buf_ = true;
  std::chrono::milliseconds module_time_ = std::chrono::hours(1);
  Inspection seen_;
};

TEST_F(Host, ThatIsAllReadableHasNothingUnknown) {
  const v1::PortFacts& port = Audit();
  EXPECT_EQ(UnknownIn(seen_.host) + UnknownIn(port) + UnknownIn(port.wires().at(0)), "");
  EXPECT_EQ(seen_.host.model() + ", " + seen_.host.kernel(), "Acme GPU Server 8, 6.8.0");
  EXPECT_EQ(seen_.host.memlock_bytes(), 8 << 20);
  EXPECT_EQ(seen_.host.sysctls().at("net.core.wmem_max"), 4194304);
  EXPECT_EQ(port.board_id() + " " + port.driver_version(), "MT_0000000001 24.10-1.1.4");
  EXPECT_EQ(port.speed_gbps(), 400);
  EXPECT_EQ(port.gid_index(), 3);
  EXPECT_EQ(port.ip().ShortDebugString(),
            R"(netdev: "eth0" mtu: 9000 addresses: "10.0.0.2/24" arp_ignore: 0 arp_announce: 0 )"
            R"(arp_filter: 0 source_routed: false)");
  const v1::WireFacts& wire = port.wires(0);
  EXPECT_EQ(wire.link_downs(), 2);
  EXPECT_EQ(wire.qos().ShortDebugString(),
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

TEST_F(Host, GivesThePcieChainUpToTheRoot) {
  Write(nic_ + "/", {{"current_link_width", "8"},
                     {"current_link_speed", "8 GT/s"},
                     {"aer_dev_correctable", "RxErr 3\nBadTLP 2\nTOTAL_ERR_COR 5"},
                     {"aer_dev_fatal", "TOTAL_ERR_FATAL 1"},
                     {"aer_dev_nonfatal", "TOTAL_ERR_NONFATAL 2"}});
  files_.Write(absl::StrCat(kDown, "/config"), Config(0x1d));
  files_.Write(absl::StrCat(kUp, "/config"), std::string(4096, '\0'));
  files_.Write(absl::StrCat(kRoot, "/config"), Config(0x01));
  files_.Write(absl::StrCat(kRoot, "/current_link_speed"), "Unknown");
  Remove(absl::StrCat(kUp, "/aer_dev_correctable"));
  v1::PciDevice pcie = Audit().pcie();
  EXPECT_EQ(UnknownIn(seen_.ports[0]), "speed_gts");
  ASSERT_EQ(pcie.bridges_size(), 3);
  EXPECT_TRUE(pcie.bridges(0).acs_redirect());
  EXPECT_EQ(pcie.bridges(1).ShortDebugString(),
            R"(address: "0000:11:00.0" speed_gts: 32 max_speed_gts: 32 width: 16 max_width: 16 )"
            R"(acs_redirect: false)");
  EXPECT_FALSE(pcie.bridges(2).acs_redirect() || pcie.bridges(2).has_speed_gts());
  pcie.clear_bridges();
  EXPECT_EQ(pcie.ShortDebugString(),
            R"(address: "0000:13:00.0" speed_gts: 8 max_speed_gts: 32 width: 8 max_width: 16 )"
            R"(aer_correctable: 5 aer_uncorrectable: 3)");
}

TEST_F(Host, SurvivesCapabilitiesThatFormALoop) {
  files_.Write(absl::StrCat(kDown, "/config"), Config(0).replace(0x100, 4, "\x01\x00\x01\x10", 4));
  EXPECT_EQ(UnknownIn(Audit()), "acs_redirect");
}

TEST_F(Host, FindsItsGpusAndHowToReachThem) {
  ASSERT_EQ(HostFacts().gpus_size(), 1);
  EXPECT_EQ(seen_.host.gpus(0).ShortDebugString(),
            R"(pci_address: "0000:14:00.0" vendor: "NVIDIA" numa_node: 1 )"
            R"(bridges: "0000:12:01.0" bridges: "0000:11:00.0" bridges: "0000:10:01.0")");
  EXPECT_THAT(seen_.host.gpu_direct(), ElementsAre("dma-buf"));
  dma_buf_ = false;
  EXPECT_THAT(HostFacts().gpu_direct(), ElementsAre());
  EXPECT_EQ(UnknownIn(seen_.host), "");
  dma_buf_ = absl::UnknownError("cannot open mlx5_0");
  EXPECT_EQ(UnknownIn(HostFacts()), "gpu_direct");
  dma_buf_ = true;
  Write("module/", {{"nvidia/taint", "POE"}, {"nvidia_peermem/version", "550.54.15"}});
  EXPECT_THAT(HostFacts().gpu_direct(), ElementsAre("nvidia-peermem"));
}

TEST_F(Host, TellsTrustOnlyWhereTheDriverDoes) {
  kernel_.netdevs["eth0"].apps.clear();
  EXPECT_THAT(Wire().qos().ShortDebugString(), HasSubstr("trusts_dscp: false"));
  EXPECT_EQ(UnknownIn(Wire()), "");
  files_.Write("class/net/eth0/qos/trust", "dscp");
  EXPECT_TRUE(Wire().qos().trusts_dscp());
  EXPECT_EQ(UnknownIn(Wire()), "priority_of_dscp");

  Remove("class/net/eth0/qos");
  Remove("class/net/eth0/ecn");
  Remove(nic_ + "/driver");
  files_.Link(nic_ + "/driver", "bus/pci/drivers/bnxt_en");
  EXPECT_EQ(Wire().qos().ShortDebugString(), "pfc_priorities: 8");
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
            "crc_errors=7/64 uncorrected_blocks=2/64 sent_bytes_priority_0=9/64 "
            "sent_bytes_priority_3=90/64");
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
  Write(kPort, {{"hw_counters/resp_rx_outouf_seq", "18446744073709551615"},
                {"counters/link_downed", "255"},
                {"counters/symbol_error", "255"}});
  EXPECT_EQ(CountersOf(Audit()), "sequence_naks=0/32 symbol_errors=255/16 sent_bytes=100/64");
  EXPECT_EQ(UnknownIn(Audit()), "counters.out_of_sequence counters.link_downs");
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
  EXPECT_THAT(Audit(0).ip().ShortDebugString(), HasSubstr("reaches_controller: false"));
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
  EXPECT_THAT(Audit().ip().ShortDebugString(),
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
  EXPECT_EQ(port.wires().at(0).ShortDebugString(),
            R"(netdev: "veth0" link_downs: 2 lldp_listened_seconds: 0 )"
            R"(counters { name: "received_bytes" source: "rx_bytes" value: 5 bits: 64 })");
}

TEST_F(Host, GivesUpOnSlowModulesAndOnNothingElse) {
  module_time_ = {};
  ASSERT_EQ(UnknownIn(Wire()), "module");
  EXPECT_THAT(Wire().unknowns(0).reason(), HasSubstr("too slowly"));
}

TEST_F(Host, ShowsItsFactsAndGapsAsTables) {
  files_.Write(nic_ + "/current_link_width", "8");
  Remove("class/net/eth0/ecn");
  v1::Neighbour& leaf = kernel_.netdevs["eth0"].lldp.neighbour.emplace();
  leaf.set_system_name("leaf7");
  leaf.set_port_id("swp3");
  Audit();
  const std::string text = FormatTables(seen_);
  for (const char* line :
       {"GPUDirect +dma-buf", "mlx5_0 +eth0 +Ethernet +active +400 Gb/s +4096 +28.39.1002",
        "9000 +10.0.0.2/24 +3: 10.0.0.2 +0/0/0 +no", "0000:13:00.0 +32 GT/s x8 of 32 GT/s x16",
        "0000:11:00.0 +32 GT/s x16 +off +0/0 +0000:14:00.0", "leaf7 swp3 +ACME OPTICS OSFP-DR4",
        "41.5 .0.0 to 70.0. +-3.0 -3.0 -3.0 -3.0 .-10.0 to 3.0.",
        "eth0 +3 +[?] +[?] +DSCP +26:3 48:6", "crc_errors=7",
        "Of eth0:\n  ecn_priorities, dcqcn_priorities: only NVIDIA's OFED"}) {
    EXPECT_THAT(text, ContainsRegex(line));
  }
  kernel_.privileged = false;
  Audit();
  EXPECT_THAT(FormatTables(seen_), ContainsRegex("module: .*; needs CAP_NET_ADMIN"));
}

TEST_F(Host, IsInspectedFromACopyOfItsSysfs) {
  Write("class/infiniband/mlx5_1/ports/1/", {{"state", "1: DOWN"},
                                             {"link_layer", "InfiniBand"},
                                             {"rate", "10 Gb/sec (4X SDR)"},
                                             {"counters/port_xmit_data", "4000000000000000001"}});
  files_.Write("class/dmi/id/product_name", "\"Quoted\\\xff");
  const std::string json = Inspect({.json = true, .sysfs_root = files_.root()}).value_or("");
  google::protobuf::Struct all;
  ASSERT_TRUE(google::protobuf::util::JsonStringToMessage(json, &all).ok()) << json;
  const auto& host = all.fields().at("host").struct_value().fields();
  EXPECT_EQ(host.at("model").string_value(), "Acme \"Quoted\\?");
  EXPECT_EQ(host.count("kernel") + host.count("rdma_core") + host.count("memlock_unlimited"), 0);
  const auto& ports = all.fields().at("ports").list_value().values();
  const auto& first = ports.at(0).struct_value().fields();
  EXPECT_EQ(first.at("device").string_value() + " " + first.at("link_layer").string_value() + " " +
                first.at("state").string_value() + " " + first.at("firmware").string_value(),
            "mlx5_0 Ethernet active 28.39.1002");
  EXPECT_EQ(first.at("speed_gbps").number_value(), 400);
  EXPECT_EQ(first.at("gid_index").number_value(), 3);
  EXPECT_EQ(first.at("pcie").struct_value().fields().at("max_width").number_value(), 16);
  const auto& second = ports.at(1).struct_value().fields();
  EXPECT_EQ(second.at("state").string_value(), "down");
  for (const char* unknown : {"speed_gbps", "firmware", "gid_index", "pcie"}) {
    EXPECT_EQ(second.count(unknown), 0) << unknown;
  }
  for (const char* text : {R"("value": 16000000000000000004,)", R"("value": 0,)",
                           R"("address": "10.0.0.2")", R"("fact": "pcie")"}) {
    EXPECT_THAT(json, HasSubstr(text));
  }
  EXPECT_THAT(Inspect({.sysfs_root = files_.root(), .device_glob = "bnxt*"}).value_or(""),
              HasSubstr("No RDMA device"));
}

TEST(Inspect, RefusesARootThatIsNoSysfs) {
  const FakeSysfs files;
  const auto error = [](const std::string& root) {
    return std::string{Inspect({.sysfs_root = root}).status().message()};
  };
  EXPECT_THAT(error(""), HasSubstr("stands in for /sys"));
  EXPECT_THAT(error(files.root() + "/absent"), HasSubstr("stands in for /sys"));
  files.Write("sys/class/net/lo/mtu", "65536");
  EXPECT_THAT(error(files.root()), HasSubstr("did you mean " + files.root() + "/sys?"));
}

using Surveys = TwoHosts;

TEST_F(Surveys, AuditEvenAPortThatIsDownButHelloDoesNot) {
  a_.nic(0).state = IBV_PORT_DOWN;
  a_.sysfs.Write("class/infiniband/mlx5_0/board_id", "MT_1");
  const v1::Surveyed surveyed = Survey().a;
  EXPECT_TRUE(Is(surveyed.rails(0).problem(), v1::OUTCOME_PORT_DOWN));
  EXPECT_EQ(surveyed.rails(0).facts().board_id(), "MT_1");
  EXPECT_EQ(surveyed.host().rdma_core(), "44.0");
  EXPECT_TRUE(surveyed.host().memlock_unlimited());
  const v1::PortFacts brief = a_.dispatcher.Hello("gpu1").hello().ports(0);
  EXPECT_TRUE(!brief.has_board_id() && brief.unknowns().empty());
}

TEST_F(Surveys, AreReadAgainWithoutDisturbingAConnection) {
  Establish();
  a_.sysfs.Write(absl::StrCat(kPort, "hw_counters/packet_seq_err"), "4");
  Change([&] { a_.nic(1).state = IBV_PORT_DOWN; });
  a_.Send("reread: true");
  const v1::Surveyed again = a_.Next().reread();
  ASSERT_EQ(again.rails_size(), 2);
  EXPECT_EQ(CountersOf(again.rails(0).facts()), "sequence_naks=4/32");
  EXPECT_EQ(again.rails(1).facts().state(), "down");
  EXPECT_FALSE(again.rails(1).has_problem());
  ExpectAllProbesPass();
  a_.Send("run: 7 reread: true");
  a_.Send("reread: true end_run: true");
  EXPECT_TRUE(a_.Next().reread().has_host());
}

TEST_F(Surveys, FindDmaBufOnlyIfEveryNicTakesIt) {
  a_.sysfs.Write("bus/pci/devices/0000:14:00.0/vendor", "0x1002");
  a_.sysfs.Write("bus/pci/devices/0000:14:00.0/class", "0x120000");
  a_.sysfs.Link("bus/pci/devices/0000:14:00.0/driver", "bus/pci/drivers/amdgpu");
  EXPECT_THAT(Survey().a.host().gpu_direct(), ElementsAre("dma-buf"));
  Change([&] { a_.nic(1).dma_buf_error = EPROTONOSUPPORT; });
  const v1::HostFacts host = Survey().a.host();
  EXPECT_THAT(host.gpu_direct(), ElementsAre());
  EXPECT_THAT(UnknownIn(host), testing::Not(HasSubstr("gpu_direct")));
}

}  // namespace
}  // namespace railcheck::agent
