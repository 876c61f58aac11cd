// Modules that are slow, and drivers that refuse them.
#include "agent/host/modules.h"

#include <gmock/gmock.h>

#include <chrono>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/survey_time.h"
#include "sim/servers/fake_kernel.h"
#include "tests/agent/two_hosts.h"

namespace railcheck::agent {
namespace {

class EightCages : public testing::Test {
 protected:
  EightCages() : ports_(8) {
    for (int i = 0; i < 8; ++i) {
      const std::string netdev = absl::StrCat("eth", i);
      const std::string function = absl::StrCat("devices/pci0000:00/0000:0", i, ":00.0");
      files_.Write(function + "/vendor", "0x8086");
      files_.Write(absl::StrCat(function, "/net/", netdev, "/mtu"), "9000");
      files_.Link("class/net/" + netdev, absl::StrCat(function, "/net/", netdev));
      files_.Link(absl::StrCat("class/net/", netdev, "/device"), function);
      files_.Link(absl::StrCat("class/infiniband/rdma", i, "/device"), function);
      files_.Link(function + "/driver",
                  i == 0 ? "bus/pci/drivers/ice" : "bus/pci/drivers/mlx5_core");
      ports_[i].set_device(absl::StrCat("rdma", i));
      ports_[i].add_wires()->set_netdev(netdev);
      kernel_.netdevs[netdev].module = sim::FakeEeprom::Cmis();
      kernel_.module_reads[netdev] = 0;
    }
  }

  // A letter a port: read, beyond the hardware, or unknown.
  std::string ReadWithin(std::chrono::milliseconds time) {
    std::vector<v1::PortFacts*> ports;
    ports.reserve(ports_.size());
    for (v1::PortFacts& port : ports_) ports.push_back(&port);
    AddModules(Sysfs(files_.root()), kernel_, std::chrono::steady_clock::now() + time, ports);
    std::string results;
    for (const v1::PortFacts& port : ports_) {
      const v1::WireFacts& wire = port.wires(0);
      if (wire.unknowns().empty()) {
        results += wire.module().lanes().empty() ? '-' : 'r';
      } else {
        results += wire.unknowns(0).by_design() ? 'h' : '?';
      }
    }
    return results;
  }

  const FakeSysfs files_;
  sim::FakeKernel kernel_;
  std::vector<v1::PortFacts> ports_;
};

TEST_F(EightCages, ASlowModuleDoesNotTakeTheTimeOfThoseAfterIt) {
  kernel_.netdevs["eth0"].module_delay = std::chrono::milliseconds(400);
  EXPECT_EQ(ReadWithin(std::chrono::seconds(2)), "?rrrrrrr");
  EXPECT_LE(kernel_.module_reads["eth0"].load(), 5);
}

TEST_F(EightCages, ASlowModuleGoesOnWithTheTimeThatTheOthersLeft) {
  kernel_.netdevs["eth0"].module_delay = std::chrono::milliseconds(100);
  EXPECT_EQ(ReadWithin(std::chrono::seconds(4)), "rrrrrrrr");
  EXPECT_EQ(kernel_.module_reads["eth0"].load(), kernel_.module_reads["eth1"].load());
}

// At a tenth of the scale: each module takes 1.35 s, so the last would begin after more than 9.
TEST_F(EightCages, TheTimeGrowsWithThePortsAndEndsBeforeTheControllersPatience) {
  for (auto& entry : kernel_.netdevs) entry.second.module_delay = std::chrono::milliseconds(15);
  EXPECT_EQ(ReadWithin(ModuleTime(8) / 10), "rrrrrrrr");
  for (const int ports : {1, 8, 16})
    EXPECT_GT(SurveyPatience(ports), absl::FromChrono(ModuleTime(ports)));
}

TEST_F(EightCages, OnlyADriversRefusalIsBeyondTheHardware) {
  kernel_.netdevs["eth0"].module_error = absl::InvalidArgumentError("Invalid argument");
  kernel_.netdevs["eth1"].module_error = absl::InvalidArgumentError("Invalid argument");
  kernel_.netdevs["eth2"].module_error = absl::UnimplementedError("Operation not supported");
  kernel_.netdevs["eth3"].module.reset();
  sim::FakeEeprom strange;
  strange.PutByte(0, 0, 0xff);
  kernel_.netdevs["eth4"].module = strange;
  kernel_.netdevs["eth5"].module = sim::FakeEeprom::Sff8472();
  EXPECT_EQ(ReadWithin(std::chrono::hours(1)), "h?h??rrr");
}

}  // namespace
}  // namespace railcheck::agent
