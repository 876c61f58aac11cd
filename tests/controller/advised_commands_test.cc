// Runs the commands that findings advise, with the real tools, on tests/support/scratch_host.sh.

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/controller/bent_facts.h"

namespace railcheck {
namespace {

using testing::HasSubstr;

// What the script prints, and then its exit status.
std::string OnScratchHost(const std::string& script) {
  const std::string command =
      absl::StrCat("unshare -rnm tests/support/scratch_host.sh " STAND_IN_DCB " 2>&1 <<'END'\n",
                   script, "\nEND\necho \"exit $?\"");
  // NOLINTNEXTLINE(bugprone-command-processor): the advice is for a shell.
  const std::unique_ptr<FILE, int (*)(FILE*)> pipe(popen(command.c_str(), "r"), pclose);
  std::string output(4096, '\0');
  output.resize(std::fread(output.data(), 1, output.size(), pipe.get()));
  return output;
}

// What the action of that kind of finding puts in backticks, less the keys of the fabric file.
std::vector<std::string> Advised(const sim::Scenario& scenario, const std::string& kind) {
  const v1::Report report = ReportOf(scenario);
  std::vector<std::string> commands;
  for (const v1::ReportFinding& finding : report.findings()) {
    if (finding.kind() != kind) continue;
    const std::vector<std::string> pieces = absl::StrSplit(finding.action(), '`');
    for (size_t i = 1; i < pieces.size(); i += 2) {
      if (!pieces[i].starts_with("qos")) commands.push_back(pieces[i]);
    }
    return commands;
  }
  ADD_FAILURE() << "no " << kind << " among " << testing::PrintToString(Findings(report))
                << testing::PrintToString(Warnings(report));
  return commands;
}

sim::Scenario Faulty(const std::string& server, const std::string& fault,
                     const std::string& part = "port:gpu001/0") {
  sim::Scenario scenario =
      ScenarioOf(AuditedPod(), absl::StrCat("{part: '", part, "', fault: ", fault, "}"));
  scenario.server = ServerNamed(server);
  return scenario;
}

class AdvisedCommands : public testing::Test {
 protected:
  void SetUp() override {
    if (OnScratchHost("true").starts_with("unshare:")) GTEST_SKIP() << "it takes user namespaces";
  }

  static std::string After(const std::string& command, const std::string& check = "") {
    return OnScratchHost(absl::StrCat(command, "\n", check));
  }
};

TEST_F(AdvisedCommands, DcbSetsPfcAndTheDscpMap) {
  EXPECT_EQ(After(Advised(Faulty("connectx-inbox", "no_pfc"), "pfc_off").at(0)),
            "PFC on 0x08\nexit 0\n");
  EXPECT_EQ(After(Advised(Faulty("thor2", "wrong_dscp"), "dscp").at(0)),
            "DSCP 26 has priority 3\nexit 0\n");
  EXPECT_THAT(After("dcb pfc set dev rail0 prio-pfc 3:yes"), testing::EndsWith("exit 1\n"));
}

TEST_F(AdvisedCommands, EthtoolAsksTheDriverToStopItsLldpAgent) {
  // A veth has no private flags, so the kernel's refusal is as far as it can get.
  EXPECT_THAT(After(Advised(Faulty("e810", "wrong_dscp"), "dscp").at(0)),
              testing::StartsWith("netlink error: "));
  EXPECT_THAT(After("ethtool --set-priv-flags rail0 fw-lldp-agent no"),
              testing::Not(HasSubstr("netlink error")));
}

TEST_F(AdvisedCommands, SetpciWritesTheAcsControlWord) {
  const std::string control = "od -An -tx2 -j262 -N2 /sys/bus/pci/devices/0000:02:00.0/config";
  const std::vector<std::string> redirected = Advised(Faulty("connectx-ofed", "acs"), "pcie_acs");
  ASSERT_EQ(redirected.size(), 3);
  EXPECT_EQ(After(redirected[0], control), " 0000\nexit 0\n");
  EXPECT_EQ(After(redirected[2], control), " 005d\nexit 0\n");
  EXPECT_EQ(After(Advised(Faulty("connectx8-direct", "acs"), "pcie_acs").at(0), control),
            " 0019\nexit 0\n");
}

TEST_F(AdvisedCommands, SysctlAndIpChangeTheHostsSettings) {
  const std::vector<std::string> shared =
      Advised(Faulty("connectx-ofed", "shared_subnet", "host:gpu001"), "shared_subnet");
  ASSERT_EQ(shared.size(), 2);
  EXPECT_THAT(After(shared[0], "cat /proc/sys/net/ipv4/conf/all/arp_{ignore,announce}"),
              testing::EndsWith("\n1\n2\nexit 0\n"));
  EXPECT_THAT(
      After(absl::StrReplaceAll(shared[1], {{"ADDRESS", "192.0.2.1"}, {"N", "100"}}), "ip rule"),
      HasSubstr("from 192.0.2.1 lookup 100"));

  const sim::Scenario small = Bent([](v1::PortFacts& port, v1::HostFacts& host, bool) {
    (*host.mutable_sysctls())["net.core.rmem_max"] = 212992;
    port.mutable_ip()->set_mtu(4200);
  });
  EXPECT_THAT(After(Advised(small, "socket_buffers").at(0),
                    "test \"$(</proc/sys/net/core/rmem_max)\" -gt 212992"),
              testing::EndsWith("exit 0\n"));
  EXPECT_THAT(After(Advised(small, "netdev_mtu").at(0), "ip link show rail0"),
              HasSubstr("mtu 9000"));
}

TEST_F(AdvisedCommands, IpBringsUpThePortOfAModuleThatIsOff) {
  const sim::Scenario off = Bent([](v1::PortFacts& port, v1::HostFacts&, bool) {
    v1::Module& module = *port.mutable_wires(0)->mutable_module();
    module.set_state("low power");
    for (v1::Module::Lane& lane : *module.mutable_lanes()) lane.set_rx_dbm(-40);
  });
  EXPECT_THAT(After(Advised(off, "optic_power").at(0), "ip link show up"), HasSubstr("rail0@"));
}

TEST_F(AdvisedCommands, TheShellWritesMlx5sSettings) {
  EXPECT_EQ(After(Advised(Faulty("connectx-ofed", "no_ecn"), "ecn_off").at(0),
                  "cat /sys/class/net/rail0/ecn/*/enable/3"),
            "1\n1\n1\nexit 0\n");
  const sim::Scenario forced =
      Bent([](v1::PortFacts& port, v1::HostFacts&, bool) { port.set_forced_traffic_class(160); });
  EXPECT_EQ(
      After(Advised(forced, "dscp").at(0), "cat /sys/class/infiniband/mlx5_0/tc/1/traffic_class"),
      "106\nexit 0\n");
}

// Debian does not have it. These are the forms that its source, in mlnx-tools, accepts.
TEST(AdvisedVendorCommands, MlnxQosGetsEightFlagsAndOneOptionAtATime) {
  EXPECT_THAT(Advised(Faulty("connectx-ofed", "no_pfc"), "pfc_off"),
              testing::ElementsAre("mlnx_qos -i rail0 --pfc 0,0,0,1,0,0,0,0"));
  EXPECT_THAT(Advised(Faulty("connectx-ofed", "wrong_dscp"), "wrong_priority"),
              testing::ElementsAre(
                  "mlnx_qos -i rail0 --trust dscp && mlnx_qos -i rail0 --dscp2prio set,26,3"));
}

}  // namespace
}  // namespace railcheck
