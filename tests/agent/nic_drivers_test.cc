// What the audit makes of each driver's names and habits.

#include "agent/host/nic_drivers.h"

#include <gmock/gmock.h>

#include <string>

#include "common/proto_text.h"
#include "tests/agent/made_up_host.h"

namespace railcheck::agent {
namespace {

template <typename Facts>
std::string BeyondHardwareIn(const Facts& facts) {
  std::vector<std::string> names;
  for (const v1::Unknown& unknown : facts.unknowns()) {
    if (unknown.by_design()) names.push_back(unknown.fact());
  }
  return absl::StrJoin(names, " ");
}

class NicOfDriver : public Host {
 protected:
  // Without OFED's files, and with only these counters.
  void Become(const std::string& module, const std::vector<std::string>& device,
              const DriverStatistics& wire) {
    Remove(nic_ + "/driver");
    files_.Link(nic_ + "/driver", "bus/pci/drivers/" + module);
    Remove("class/net/eth0/ecn");
    Remove(absl::StrCat(kPort, "counters"));
    Remove(absl::StrCat(kPort, "hw_counters"));
    for (const std::string& name : device)
      files_.Write(absl::StrCat(kPort, "hw_counters/", name), "1");
    kernel_.netdevs["eth0"].statistics = wire;
  }
};

TEST_F(NicOfDriver, OfedShowsItsToolAndItsForcedClass) {
  EXPECT_TRUE(Audit().traits().has_mlnx_qos());
  files_.Write("class/infiniband/mlx5_0/tc/1/traffic_class", "");
  EXPECT_FALSE(Audit().has_forced_traffic_class());
  files_.Write("class/infiniband/mlx5_0/tc/1/traffic_class",
               "Global tclass=160\ndst_ip=1.1.1.1,tclass=8");
  EXPECT_EQ(Audit().forced_traffic_class(), 160);
  EXPECT_EQ(waited_.count(), 0);
}

TEST_F(NicOfDriver, InboxMlx5CannotShowEcnButAMissingPrivilegeIsUnknown) {
  Become("mlx5_core", {"packet_seq_err"}, {{"rx_crc_errors_phy", 0}});
  kernel_.privileged = false;
  EXPECT_EQ(BeyondHardwareIn(Wire()), "ecn_priorities dcqcn_priorities");
  EXPECT_THAT(UnknownIn(Wire()), testing::HasSubstr("module:CAP_NET_ADMIN"));
  EXPECT_FALSE(Audit().traits().has_mlnx_qos());
}

TEST_F(NicOfDriver, AnMlx5VfsPortCountersAreStuckAtZero) {
  Become("mlx5_core", {"packet_seq_err"},
         {{"rx_crc_errors_phy", 0}, {"rx_bytes_phy", 0}, {"rx_vport_unicast_bytes", 90}});
  files_.Write(nic_ + "/device", "0x101e");
  kernel_.netdevs["eth0"].pfc.reset();
  EXPECT_EQ(CountersOf(Wire()), "");
  EXPECT_EQ(BeyondHardwareIn(Wire()),
            "neighbour counters pfc_priorities trusts_dscp priority_of_dscp ecn_priorities "
            "dcqcn_priorities");
  kernel_.netdevs["eth0"].statistics["rx_bytes_phy"] = 100;
  EXPECT_EQ(CountersOf(Wire()), "crc_errors=0/64 received_bytes=100/64");
}

TEST_F(NicOfDriver, AVfIsNotAskedForInfiniBandsCountersOfItsPort) {
  Become("mlx5_core", {"packet_seq_err"},
         {{"rx_crc_errors_phy", 0}, {"rx_bytes_phy", 0}, {"rx_vport_unicast_bytes", 90}});
  files_.Write(absl::StrCat(kPort, "counters/port_xmit_data"), "25");
  for (const char* name : {"port_rcv_errors", "symbol_error", "link_downed", "port_xmit_discards"})
    files_.Write(absl::StrCat(kPort, "counters/", name, "/file"), "");  // A folder cannot be read.
  EXPECT_EQ(CountersOf(Audit()), "sequence_naks=1/32 sent_bytes=100/64");
  EXPECT_EQ(UnknownIn(Audit()), "");
  kernel_.netdevs["eth0"].statistics["rx_bytes_phy"] = 100;
  EXPECT_EQ(UnknownIn(Audit()), "counters.symbol_errors counters.link_downs counters.discards");
}

TEST_F(NicOfDriver, EachVfOfThor2IsAGuestFunction) {
  Become("bnxt_en", {"to_retransmits"}, {{"rx_bytes", 1}});
  const Sysfs sysfs(files_.root());
  for (const char* id : {"0x1819", "0x181b"}) {
    files_.Write(nic_ + "/device", id);
    EXPECT_TRUE(IsGuestFunction(sysfs, "eth0")) << id;
  }
  files_.Write(nic_ + "/device", "0x1760");
  EXPECT_FALSE(IsGuestFunction(sysfs, "eth0"));
}

TEST_F(NicOfDriver, AVfOrADpusHostMayBeShownNoNeighbourAndNoModule) {
  sim::FakeKernel::Netdev& netdev = kernel_.netdevs["eth0"];
  netdev.module.reset();
  files_.Write("class/net/eth0/operstate", "up");
  EXPECT_EQ(UnknownIn(Wire()), "module");
  EXPECT_EQ(BeyondHardwareIn(Wire()), "");
  for (const char* id : {"0x101e", "0xa2dc"}) {
    files_.Write(nic_ + "/device", id);
    EXPECT_EQ(BeyondHardwareIn(Wire()), "neighbour module") << id;
  }
  kernel_.privileged = false;
  EXPECT_EQ(BeyondHardwareIn(Wire()), "");
  kernel_.privileged = true;
  netdev.lldp.neighbour.emplace().set_system_name("leaf7");
  files_.Write("class/net/eth0/operstate", "down");  // The cage may be empty.
  EXPECT_EQ(BeyondHardwareIn(Wire()), "");
}

TEST_F(NicOfDriver, ABlueFieldInNicModeIsExcusedNothing) {
  kernel_.netdevs["eth0"].module.reset();
  files_.Write("class/net/eth0/operstate", "up");
  files_.Write("class/net/eth0/phys_switch_id", "2d5e2c000347bb4c");
  files_.Write(nic_ + "/device", "0xa2dc");
  EXPECT_EQ(UnknownIn(Wire()), "module");
  EXPECT_EQ(BeyondHardwareIn(Wire()), "");
  files_.Write(nic_ + "/device", "0x101e");  // A VF may have an embedded switch of its own.
  EXPECT_EQ(BeyondHardwareIn(Wire()), "neighbour module");
}

TEST_F(NicOfDriver, FirmwareThatRunsLldpExplainsASilence) {
  sim::FakeKernel::Netdev& netdev = kernel_.netdevs["eth0"];
  netdev.dcbx = DCB_CAP_DCBX_LLD_MANAGED | DCB_CAP_DCBX_VER_IEEE;
  EXPECT_EQ(BeyondHardwareIn(Wire()), "neighbour");
  netdev.lldp.neighbour.emplace().set_system_name("leaf7");
  EXPECT_EQ(UnknownIn(Wire()), "");
}

TEST_F(NicOfDriver, BroadcomsEmptyAndMisnamedCountersAreLeftOut) {
  Become("bnxt_en", {"to_retransmits", "roce_adp_retrans", "rx_icrc_encapsulated", "tx_bytes"},
         {{"rx_corrected_bits", 3}, {"rx_bits", 800}});
  const v1::PortFacts& port = Audit();
  EXPECT_EQ(waited_.count(), 1000);
  EXPECT_EQ(CountersOf(port), "timeouts=1/64 sent_bytes=1/48");
  EXPECT_EQ(CountersOf(port.wires(0)), "corrected_bits=3/64");
  EXPECT_EQ(BeyondHardwareIn(port), "counters.icrc_errors");
  EXPECT_TRUE(port.traits().ignores_flow_label());
  files_.Write("kernel/config/bnxt_re/mlx5_0/ports/1/cc/ecn_enable", "0x1");
  EXPECT_EQ(Wire().qos().dcqcn_priorities(), 255);
  files_.Write("kernel/config/bnxt_re/mlx5_0/ports/1/cc/ecn_enable", "0");
  EXPECT_THAT(ProtoLine(Wire().qos()), testing::HasSubstr("ecn_priorities: 0"));
}

TEST_F(NicOfDriver, Thor2sBytesShowThatTheyAreWiderThanThor1s) {
  Become("bnxt_en", {"to_retransmits"}, {{"rx_bytes", 1}});
  files_.Write(absl::StrCat(kPort, "hw_counters/tx_bytes"), "281474976710656");  // 2 to the 48th.
  EXPECT_EQ(CountersOf(Audit()), "timeouts=1/64 sent_bytes=281474976710656/64");
}

TEST_F(NicOfDriver, BroadcomsDiscardsOfRoceAddToThoseOfItsWire) {
  Become("bnxt_en", {"to_retransmits", "rx_roce_discards", "tx_roce_discards", "link_downed"},
         {{"rx_stat_discard", 0}, {"link_down_events", 2}});
  EXPECT_EQ(CountersOf(Audit()), "timeouts=1/64");
  EXPECT_EQ(CountersOf(Wire()), "link_downs=2/64 discards=0/64 discards=1/64 discards=1/64");
  files_.Write(absl::StrCat(kPort, "hw_counters/tx_roce_discards"), "N/A");
  EXPECT_THAT(UnknownIn(Audit()), testing::HasSubstr("counters.discards"));
}

TEST_F(NicOfDriver, PollarasDiscardsOfLongPacketsAddToThoseOfItsWire) {
  Become("ionic", {"tx_rdma_ack_timeout", "rx_rdma_mtu_discard_pkts"},
         {{"frames_rx_dropped", 0}, {"frames_rx_oversized", 0}});
  EXPECT_EQ(CountersOf(Wire()), "discards=0/64 oversize_packets=0/64 discards=1/64");
}

TEST_F(NicOfDriver, AnE810CountsNoLossAndItsSuccessorDoes) {
  Become("ice", {"RetransSegs", "cnpSent"},
         {{"rx_crc_errors.nic", 0}, {"link_down_events.nic", 2}});
  EXPECT_TRUE(Audit().traits().counts_no_loss());
  EXPECT_TRUE(Audit().traits().ignores_service_level());
  EXPECT_EQ(CountersOf(Wire()), "crc_errors=0/64 link_downs=2/64");
  EXPECT_EQ(BeyondHardwareIn(Audit()),
            "counters.icrc_errors counters.corrected_bits counters.sent_bytes_priority_0");
  files_.Write(absl::StrCat(kPort, "hw_counters/Nak Sequence Error"), "N/A");
  EXPECT_FALSE(Audit().traits().counts_no_loss());
}

TEST_F(NicOfDriver, HiddenLossCountersAreUnknownAndNotLacking) {
  Remove(absl::StrCat(kPort, "hw_counters"));
  files_.Write(absl::StrCat(kPort, "counters/port_xmit_data"), "1");
  for (const char* driver : {"mlx5_core", "bnxt_en", "ionic", "ice"}) {
    SCOPED_TRACE(driver);
    Remove(nic_ + "/driver");
    files_.Link(nic_ + "/driver", absl::StrCat("bus/pci/drivers/", driver));
    const v1::PortFacts& port = Audit();
    EXPECT_FALSE(port.traits().counts_no_loss());
    EXPECT_THAT(UnknownIn(port), testing::HasSubstr("counters.sequence_naks"));
    EXPECT_THAT(BeyondHardwareIn(port), testing::Not(testing::HasSubstr("sequence_naks")));
  }
}

TEST_F(NicOfDriver, PollaraCountsTimeoutsAndFramesByPriority) {
  Become("ionic", {"tx_rdma_ack_timeout", "tx_rdma_retx_pkts"},
         {{"frames_rx_bad_fcs", 0}, {"frames_tx_pri_3", 5}});
  EXPECT_EQ(CountersOf(Audit()), "timeouts=1/64");
  EXPECT_EQ(CountersOf(Wire()), "crc_errors=0/64 sent_frames_priority_3=5/64");
  EXPECT_EQ(BeyondHardwareIn(Audit()), "counters.icrc_errors counters.corrected_bits");
}

TEST_F(NicOfDriver, AnUnknownOneIsExcusedNoCounter) {
  Become("acme", {"seq_err_naks_rcvd"}, {{"acme_errors", 0}});
  EXPECT_EQ(Audit().traits().family(), "");
  EXPECT_EQ(CountersOf(Audit()), "sequence_naks=1/64");
  EXPECT_EQ(UnknownIn(Wire()), "counters ecn_priorities dcqcn_priorities");
  EXPECT_EQ(BeyondHardwareIn(Wire()), "ecn_priorities dcqcn_priorities");
}

TEST(NicDrivers, UcIsUsedOnlyWhereItIsKnownToWork) {
  EXPECT_TRUE(NicDriverNamed("mlx5_core").uc_works);
  EXPECT_TRUE(SoftwareNicDriver().uc_works);
  for (const char* name : {"ionic", "bnxt_en", "ice", "acme"})
    EXPECT_FALSE(NicDriverNamed(name).uc_works) << name;
}

}  // namespace
}  // namespace railcheck::agent
