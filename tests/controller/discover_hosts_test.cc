// What discovery makes of surveys: the hosts, their rails and their cables.

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tests/controller/discovery_site.h"

namespace railcheck {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

std::vector<std::string> Selectors(const v1::HostSpec& host) {
  std::vector<std::string> selectors;
  for (const v1::PortSpec& port : host.ports())
    selectors.push_back(absl::StrCat(port.rail(), "=", port.selector()));
  return selectors;
}

TEST(DiscoverTest, AlignsTheRailsOfOtherModelsByTheirLeaves) {
  const v1::FabricSpec built = FabricFrom(R"(
hosts: gpu[1-5]
rails: [mlx5_2, mlx5_3, mlx5_10]
link_speed: 400G
groups: [{hosts: "gpu[4-5]", rails: [mlx5_3, ~, mlx5_0], link_speed: 200G}])",
                                          R"(a_node,a_port,z_node,z_port
gpu1,rail0,a,1
gpu2,rail0,a,2
gpu3,rail0,a,3
gpu4,rail0,a,4
gpu5,rail0,a,5
gpu1,rail1,b,1
gpu2,rail1,b,2
gpu3,rail1,b,3
gpu1,rail2,c,1
gpu2,rail2,c,2
gpu3,rail2,c,3
gpu4,rail2,c,4
gpu5,rail2,c,5)");
  Site site(built);
  site.edit_survey = [](HostId host, v1::Surveyed& survey) {
    survey.mutable_host()->set_model(host < 3 ? "Big" : "Small");
  };
  site.Discover();
  EXPECT_THAT(Selectors(site.spec().hosts(0)), ElementsAre("0=mlx5_2", "1=mlx5_3", "2=mlx5_10"));
  EXPECT_THAT(Selectors(site.spec().hosts(4)), ElementsAre("0=mlx5_3", "2=mlx5_0"));
  EXPECT_EQ(site.spec().hosts(4).ports(0).link_bps(), 200e9);
  EXPECT_THAT(site.spec().plane_of_rail(), ElementsAre(0, 1, 2));
  EXPECT_EQ(site.RunOnFiles().verdict(), "pass");
}

TEST(DiscoverTest, LeavesOutPortsThatAreNoRailsAndSaysWhy) {
  Site site(MadeFabric(kTwoTier));
  site.edit_survey = [](HostId host, v1::Surveyed& survey) {
    const auto add = [&](const char* device) -> v1::PortFacts& {
      *survey.add_rails() = survey.rails(0);
      v1::PortFacts& facts = FactsOf(survey, survey.rails_size() - 1);
      facts.set_device(device);
      return facts;
    };
    add("management").set_default_route(true);
    add("ib0").set_link_layer("InfiniBand");
    v1::PortFacts& spare = add("spare");
    spare.set_state("down");
    spare.clear_gids();
    spare.clear_ip();
    v1::PortFacts& storage = add("storage");
    storage.set_speed_gbps(100);
    storage.set_board_id("another");
    if (host == 3) add("stray");
  };
  site.Discover();
  EXPECT_EQ(site.spec().plane_of_rail_size(), 2);
  EXPECT_THAT(site.found(), AllOf(HasNote("default route: management on gpu[001-012]"),
                                  HasNote("port: ib0 on"), HasNote("no address: spare on"),
                                  HasNote("the rails: storage on"), HasNote("stray on gpu004")));
}

TEST(DiscoverTest, PutsTheHostsNameInSelectorsThatHoldIt) {
  Site site(MadeFabric(kTwoTier));
  site.edit_survey = [](HostId host, v1::Surveyed& survey) {
    for (const int rail : {0, 1})
      FactsOf(survey, rail).set_device(absl::StrFormat("rxe_gpu%03dr%d", host + 1, rail));
  };
  site.Discover();
  EXPECT_THAT(site.found().fabric_file(),
              AllOf(HasSubstr(R"(["rxe_{host}r0", "rxe_{host}r1"])"), Not(HasSubstr("groups"))));
}

TEST(DiscoverTest, ExpectsTheUsualFirmwareSoThatHandoverRuns) {
  Site site(MadeFabric(kTwoTier), R"({part: "port:gpu002/1", fault: old_firmware})");
  site.Discover();
  EXPECT_THAT(site.spec().expect().firmware(), ElementsAre("28.39.1002"));
  EXPECT_THAT(site.found().notes(), testing::Contains(HasSubstr("fail the firmware of gpu002")));
  EXPECT_THAT(Findings(site.RunOnFiles("handover")), ElementsAre("firmware port:gpu002/1"));
}

TEST(DiscoverTest, ExpectsFirmwareOfAnySpellingOnEachKindOfNic) {
  Site site(MadeFabric(kTwoTier));
  site.edit_survey = [](HostId, v1::Surveyed& survey) {
    FactsOf(survey, 1).set_board_id("other");
    FactsOf(survey, 1).set_firmware("1.2 [\"b\"]\\");
  };
  site.Discover();
  EXPECT_THAT(site.spec().expect().firmware(), ElementsAre("1.2 ??b???", "28.39.1002"));
}

TEST(DiscoverTest, KeepsTheRailsOfFaultyHostsSoThatRunsFailThem) {
  Site site(MadeFabric(kTwoTier), R"({part: "port:gpu002/1", fault: down})");
  site.edit_survey = [](HostId host, v1::Surveyed& survey) {
    if (host == 1) FactsOf(survey, 1).clear_wires();
    if (host == 5 || host == 6) survey.mutable_rails(0)->Clear();
    for (int rail = 0; rail < 2 && host == 9; ++rail) FactsOf(survey, rail).set_speed_gbps(200);
  };
  site.Discover();
  for (const v1::HostSpec& host : site.spec().hosts()) {
    EXPECT_THAT(Selectors(host), ElementsAre("0=mlx5_0", "1=mlx5_1")) << host.name();
    EXPECT_EQ(host.ports(0).link_bps(), 400e9);
    EXPECT_FALSE(host.excluded());
  }
  EXPECT_THAT(site.found(),
              AllOf(HasNote("down: mlx5_1 on gpu002"), HasNote("missing: mlx5_0 on gpu[006-007]"),
                    HasNote("differs: mlx5_0, mlx5_1 on gpu010")));
  EXPECT_THAT(site.found().cabling_file(), HasSubstr("gpu002,mlx5_1,,leaf004,unknown,,guessed"));
  EXPECT_THAT(Findings(site.RunOnFiles()), ElementsAre("link_down port:gpu002/1"));
}

TEST(DiscoverTest, ExcludesHostsThatDoNotAnswerOrCannotBePlaced) {
  Site site(MadeFabric(kTwoTier), R"({part: "host:gpu003", fault: down})");
  site.edit_survey = [](HostId host, v1::Surveyed& survey) {
    for (int rail = 0; rail < 2 && host == 8; ++rail) FactsOf(survey, rail).clear_wires();
  };
  site.vanishes = [](HostId host, const v1::AgentMessage& answer) {
    return host == 4 || (host == 0 && answer.has_traced());
  };
  site.Discover("GPU001.example,gpu[002-011],gpu099");
  EXPECT_THAT(site.found().excluded_hosts(), ElementsAre("gpu009", "gpu003", "gpu005", "gpu099"));
  EXPECT_THAT(site.found(), HasNote("not in --hosts: gpu012"));
  EXPECT_EQ(site.spec().hosts_size(), 12);
  EXPECT_THAT(site.spec().hosts(2).exclusion_reason(), HasSubstr("did not answer"));
  EXPECT_EQ(Fabric(site.spec()).uplinks().size(), 24);
}

TEST(DiscoverTest, WaitsForLldpButNotForEver) {
  for (const double announced : {28, 1000}) {
    Site site(MadeFabric({.hosts = 4, .rails = 1, .spines = 0}));
    site.edit_survey = [&](HostId, v1::Surveyed& survey) {
      v1::WireFacts& wire = *FactsOf(survey, 0).mutable_wires(0);
      wire.set_lldp_listened_seconds(site.seconds());
      if (site.seconds() < announced) wire.clear_neighbour();
    };
    site.Discover();
    EXPECT_NEAR(site.seconds(), std::min(announced, 35.0) + 1, 1.1);
    EXPECT_EQ(site.spec().cables_size(), announced < 35 ? 4 : 0);
    EXPECT_THAT(site.found().excluded_hosts(), IsEmpty());
    EXPECT_EQ(site.spec().topology() == v1::TOPOLOGY_UNKNOWN, announced > 35);
  }
}

TEST(DiscoverTest, KeepsBothCablesOfABondAcrossTwoLeaves) {
  Site site(MadeFabric({.hosts = 4, .rails = 1, .spines = 0, .bond_members = 2}));
  site.edit_survey = [](HostId, v1::Surveyed& survey) {
    FactsOf(survey, 0).mutable_wires(1)->mutable_neighbour()->set_system_name("peer");
  };
  site.Discover();
  EXPECT_THAT(site.found().cabling_file(),
              HasSubstr("gpu001,rail0.0,,leaf001,swp1,,\ngpu001,rail0.1,,peer,swp2,,\n"));
  EXPECT_THAT(site.found(), HasNote("bonded across two leaves"));
}

TEST(DiscoverTest, RecognisesTwoHostsBackToBackOnTheirOnlyPorts) {
  Site site(MadeFabric({.hosts = 2, .rails = 1, .spines = 0}));
  site.edit_survey = [](HostId host, v1::Surveyed& survey) {
    FactsOf(survey, 0).set_default_route(true);
    FactsOf(survey, 0).mutable_wires(0)->mutable_neighbour()->set_system_name(
        host == 0 ? "gpu002.example" : "gpu001.example");
  };
  site.Discover();
  EXPECT_EQ(site.spec().topology(), v1::TOPOLOGY_DIRECT);
  EXPECT_FALSE(site.spec().allow_default_route());
  EXPECT_THAT(site.found(), HasNote("allow_default_route"));
}

TEST(DiscoverTest, KeepsOddTextPlain) {
  const std::vector<std::string> names = {"=SUM(A1),\"x\"\n# y", "gpu999", "twin", "twin",
                                          "\x1b[2J;@z|",         "+-"};
  Site site(MadeFabric(kTwoTier));
  site.edit_survey = [&](HostId host, v1::Surveyed& survey) {
    survey.mutable_host()->set_model("Maker\nallow_default_route: true");
    for (const int rail : {0, 1}) {
      v1::Neighbour& neighbour = *FactsOf(survey, rail).mutable_wires(0)->mutable_neighbour();
      neighbour.set_chassis_id(neighbour.system_name());
      neighbour.set_system_name(names[3 * rail + host / 4]);
      neighbour.set_port_id(host % 2 == 0 ? "-2+3" : "rail0");
    }
  };
  site.Discover();
  EXPECT_FALSE(site.spec().allow_default_route());
  EXPECT_EQ(Fabric(site.spec()).switches().size(), 10);
  for (const v1::CableSpec& cable : site.spec().cables()) {
    for (const std::string& cell : {cable.z().node(), cable.z().port()})
      EXPECT_THAT(cell, ::testing::MatchesRegex("[A-Za-z0-9][-A-Za-z0-9_.:/() ]*"));
  }
  EXPECT_THAT(site.found().DebugString(), Not(HasSubstr("\\033")));
}

}  // namespace
}  // namespace railcheck
