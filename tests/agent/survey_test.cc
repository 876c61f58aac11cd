// The audit as the controller orders it: at the start of a run, and again at its end.

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "tests/agent/made_up_host.h"
#include "tests/agent/two_hosts.h"

namespace railcheck::agent {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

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

TEST_F(Surveys, SayWhyLibibverbsHidesADeviceThatSysfsHas) {
  a_.nic(0).listed = a_.nic(1).listed = false;
  a_.sysfs.Link("class/infiniband/mlx5_0/device/driver", "bus/pci/drivers/mlx5_core");
  const v1::Surveyed surveyed = Survey().a;
  for (const char* words : {"no provider for this driver", "install libmlx5-rdmav*.so"})
    EXPECT_TRUE(Is(surveyed.rails(0).problem(), v1::OUTCOME_SETUP_ERROR, words));
  EXPECT_TRUE(Is(surveyed.rails(1).problem(), v1::OUTCOME_NO_DEVICE));
  EXPECT_EQ(a_.dispatcher.Hello("gpu1").hello().ports_size(), 0);

  Change([&] { a_.nic(0).has_device_file = false; });
  EXPECT_TRUE(Is(Survey().a.rails(0).problem(), v1::OUTCOME_SETUP_ERROR,
                 "no device file in /dev/infiniband"));
}

TEST_F(Surveys, FindDmaBufOnlyIfEveryNicTakesIt) {
  a_.sysfs.Write("bus/pci/devices/0000:14:00.0/vendor", "0x1002");
  a_.sysfs.Write("bus/pci/devices/0000:14:00.0/class", "0x120000");
  a_.sysfs.Link("bus/pci/devices/0000:14:00.0/driver", "bus/pci/drivers/amdgpu");
  a_.sysfs.Write("module/amdgpu/parameters/pcie_p2p", "Y");
  EXPECT_THAT(Survey().a.host().gpu_direct(), ElementsAre("dma-buf"));
  Change([&] { a_.nic(1).dma_buf_error = EPROTONOSUPPORT; });
  const v1::HostFacts host = Survey().a.host();
  EXPECT_THAT(host.gpu_direct(), ElementsAre());
  EXPECT_THAT(UnknownIn(host), testing::Not(HasSubstr("gpu_direct")));
}

}  // namespace
}  // namespace railcheck::agent
