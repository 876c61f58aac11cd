#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/agent/frontend/loopback_agent.h"

namespace railcheck::agent {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr char kPrepare[] =
    "prepare { round: 1 ends { connection: 1 frontend: true queue_pairs: 1 } }";

v1::Surveyed::Rail Survey(LoopbackAgent& agent, const std::string& netdev) {
  return agent.Ask(absl::StrCat("survey { frontend: '", netdev, "' }")).surveyed().frontend();
}

std::vector<std::string> Nics(const v1::PortFacts& facts) {
  std::vector<std::string> nics;
  nics.reserve(facts.nics_size());
  for (const auto& nic : facts.nics()) nics.push_back(nic.netdev() + "=" + nic.pci_address());
  return nics;
}

TEST(FrontendFacts, ReachEveryNicBelowABridgeAVlanAndABond) {
  LoopbackAgent agent;
  int ifindex = 1;
  for (const char* name : {"br0", "bond0.7", "bond0", "pf", "vf", "sf", "other"}) {
    agent.AddNetdev(name, ++ifindex);
  }
  agent.kernel->AddAddress(2, "192.0.2.1", 24);
  agent.default_routes = InterfaceSet{2};
  agent.sysfs.Write("class/net/br0/speed", "25000");
  agent.sysfs.Link("class/net/br0/lower_bond0.7", "class/net/bond0.7");
  agent.sysfs.Link("class/net/bond0.7/lower_bond0", "class/net/bond0");
  for (const std::string member : {"pf", "vf", "sf"}) {
    agent.sysfs.Link("class/net/bond0/lower_" + member, "class/net/" + member);
  }
  const std::string bridge = "devices/pci0000:16/0000:16:02.0/";
  agent.sysfs.Link("class/net/pf/device", bridge + "0000:17:00.0");
  agent.sysfs.Link("class/net/vf/device", bridge + "0000:17:04.2");
  agent.sysfs.Link(bridge + "0000:17:04.2/physfn", bridge + "0000:17:00.1");
  agent.sysfs.Link("class/net/sf/device", bridge + "0000:18:00.0/mlx5_core.sf.2");

  const v1::Surveyed::Rail found = Survey(agent, "br0");
  EXPECT_FALSE(found.has_problem()) << found.problem().detail();
  EXPECT_EQ(found.facts().netdev(), "br0");
  EXPECT_EQ(found.facts().state(), "active");
  EXPECT_EQ(found.facts().speed_gbps(), 25);
  EXPECT_EQ(found.facts().ip().mtu(), 9000);
  EXPECT_TRUE(found.facts().default_route());
  EXPECT_THAT(Nics(found.facts()), ElementsAre("br0=", "bond0.7=", "bond0=", "pf=0000:17:00.0",
                                               "sf=0000:18:00.0", "vf=0000:17:00.1"));
}

TEST(FrontendFacts, LeaveUnsetWhatCannotBeRead) {
  LoopbackAgent agent;
  agent.sysfs.Write("class/net/lo/operstate", "unknown");
  agent.sysfs.Write("class/net/lo/speed", "-1");
  agent.sysfs.Write("class/net/lo/mtu", "");
  agent.default_routes.reset();
  const v1::Surveyed::Rail found = Survey(agent, "lo");
  EXPECT_FALSE(found.has_problem());
  EXPECT_FALSE(found.facts().has_state());
  EXPECT_FALSE(found.facts().has_speed_gbps());
  EXPECT_FALSE(found.facts().ip().has_mtu());
  EXPECT_FALSE(found.facts().has_default_route());

  agent.sysfs.Write("class/net/lo/carrier", "1");
  EXPECT_EQ(Survey(agent, "lo").facts().state(), "active");
}

TEST(FrontendFacts, NameTheCauseAndTheFixInSurveyAndPrepare) {
  const struct {
    const char* netdev;
    v1::Outcome outcome;
    const char* detail;
  } kCases[] = {
      {"eth9", v1::OUTCOME_NO_DEVICE, "the agent sees bare, dark, lo; check"},
      {"../net/lo", v1::OUTCOME_NO_DEVICE, "there is no netdev"},
      {"dark", v1::OUTCOME_PORT_DOWN, "ip link set dark up"},
      {"bare", v1::OUTCOME_NO_GID, "bare has no routable IP address; give it one"},
  };
  LoopbackAgent agent;
  agent.sysfs.Write("class/net/bonding_masters", "");
  agent.AddNetdev("dark", 2);
  agent.sysfs.Write("class/net/dark/operstate", "down");
  agent.AddNetdev("bare", 3);
  agent.kernel->AddAddress(3, "fe80::1", 64);
  for (const auto& test : kCases) {
    SCOPED_TRACE(test.netdev);
    const v1::Surveyed::Rail found = Survey(agent, test.netdev);
    EXPECT_EQ(found.has_facts(), test.outcome != v1::OUTCOME_NO_DEVICE);
    EXPECT_EQ(found.problem().outcome(), test.outcome);
    EXPECT_THAT(found.problem().detail(), HasSubstr(test.detail));
    EXPECT_EQ(agent.Ask(kPrepare).prepared().ends(0).problem().outcome(), test.outcome);
  }
}

TEST(FrontendFacts, FollowANetdevThatComesUpAndGoesDown) {
  LoopbackAgent agent;
  agent.sysfs.Write("class/net/lo/operstate", "down");
  EXPECT_EQ(Survey(agent, "lo").problem().outcome(), v1::OUTCOME_PORT_DOWN);
  agent.sysfs.Write("class/net/lo/operstate", "up");
  EXPECT_FALSE(agent.Ask(kPrepare).prepared().ends(0).has_problem());
  EXPECT_EQ(agent.Ask("reread: true").reread().frontend().facts().state(), "active");

  agent.sysfs.Write("class/net/lo/operstate", "down");
  const v1::Surveyed::Rail again = agent.Ask("reread: true").reread().frontend();
  EXPECT_EQ(again.facts().state(), "down");
  EXPECT_FALSE(again.has_problem());
}

TEST(FrontendFacts, AreReadOnlyWhenTheSurveyAsks) {
  LoopbackAgent agent;
  EXPECT_FALSE(agent.Ask("survey {}").surveyed().has_frontend());
  EXPECT_FALSE(agent.Ask("reread: true").reread().has_frontend());
  EXPECT_THAT(agent.Ask(kPrepare).prepared().ends(0).problem().detail(), HasSubstr("not surveyed"));
}

}  // namespace
}  // namespace railcheck::agent
