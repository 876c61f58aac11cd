#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "controller/discover/discovery.h"
#include "controller/fabric/fabric_file.h"
#include "controller/topology/topology.h"
#include "sim/agents.h"
#include "sim/host_facts.h"
#include "sim/port_facts.h"
#include "tests/support/made_fabric.h"
#include "tests/support/reports.h"

namespace railcheck {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

const sim::Shape kTwoTier = {.hosts = 12, .rails = 2, .hosts_per_leaf = 4, .spines = 4};
const sim::Shape kThreeTier = {.hosts = 16,
                               .rails = 2,
                               .hosts_per_leaf = 4,
                               .spines = 4,
                               .leaves_per_pod = 4,
                               .cores_per_spine = 4};

v1::PortFacts& FactsOf(v1::Surveyed& survey, int rail) {
  return *survey.mutable_rails(rail)->mutable_facts();
}

// Discovers a simulated fabric in virtual time. A test may rewrite what the agents say.
class Site : private Fleet, private Clock {
 public:
  explicit Site(const v1::FabricSpec& built, const std::string& faults = "")
      : scenario_(ScenarioOf(built, faults)),
        fabric_(built),
        network_(fabric_, scenario_.faults, Mix(scenario_.seed, 1)),
        agents_(network_, 2, absl::Milliseconds(1)) {}

  std::function<void(HostId, v1::Surveyed&)> edit_survey = [](HostId, v1::Surveyed&) {};
  std::function<void(HostId, std::string&)> edit_address = [](HostId, std::string&) {};
  // Returns whether the host's agent goes away instead.
  std::function<bool(HostId, const v1::AgentMessage&)> vanishes = [](const auto&...) {
    return false;
  };

  // Throws if it fails, or if its files are not valid.
  void Discover(const std::string& hosts = "") {
    v1::DiscoverRequest request;
    request.set_hosts(hosts);
    const auto discovery =
        Discovery::Create({v1::FabricSpec::default_instance(), *this, *this, 1, 1}, request)
            .value();
    for (HostId host = 0; host < std::ssize(fabric_.hosts()); ++host) {
      v1::Hello hello;
      hello.set_host(fabric_.host(host).name);
      const v1::Surveyed survey = Survey(host);
      for (const v1::Surveyed::Rail& rail : survey.rails()) *hello.add_ports() = rail.facts();
      if (IsConnected(host)) discovery->OnAttach(host, hello);
    }
    for (absl::Time next = discovery->Advance(); !discovery->ended(); next = discovery->Advance()) {
      now_ = std::max(now_, std::min(next, agents_.NextEvent()));
      for (auto& [host, answer] : agents_.TakeAnswers(now_)) Deliver(host, answer, *discovery);
    }
    found_ = discovery->result().value();
    const TempFolder folder;
    folder.Write("cabling.csv", found_.cabling_file());
    spec_ = LoadFabricFile(folder.Write("fabric.yaml", found_.fabric_file())).value();
  }

  v1::Report RunOnFiles(const std::string& profile = "quick") {
    scenario_.told = spec_;
    scenario_.request.set_profile(profile);
    return sim::Simulate(scenario_).value().report;
  }

  const v1::Discovered& found() const { return found_; }
  const v1::FabricSpec& spec() const { return spec_; }
  double seconds() const { return absl::ToDoubleSeconds(now_ - absl::UnixEpoch()); }
  double share_unanswered() const { return 1.0 * unanswered_ / traced_; }
  const std::set<HostId>& in_run() const { return in_run_; }

 private:
  bool IsConnected(HostId host) const override { return network_.IsUp(host); }
  absl::Time Now() const override { return now_; }
  absl::Time TimeOfDay() const override { return now_; }

  void Send(HostId host, v1::ControllerMessage message) override {
    if (message.has_survey()) {
      message.mutable_survey()->clear_rails();
      in_run_.insert(host);
    }
    if (message.end_run()) in_run_.erase(host);
    agents_.Receive(host, std::move(message), now_);
  }

  // Each port is at its rail's number, as the simulator expects.
  v1::Surveyed Survey(HostId host) const {
    v1::Surveyed survey;
    *survey.mutable_host() = sim::HostFactsOf(network_, host);
    for (int rail = 0; rail < fabric_.rail_count(); ++rail) {
      const PortId port = fabric_.FindPort(host, rail);
      v1::Surveyed::Rail& surveyed = *survey.add_rails();
      if (port == kNone) continue;
      surveyed = sim::SurveyPort(network_, port);
      sim::AddAuditFacts(network_, port, {}, *surveyed.mutable_facts());
    }
    edit_survey(host, survey);
    return survey;
  }

  void Deliver(HostId host, v1::AgentMessage answer, Discovery& discovery) {
    if (vanishes(host, answer)) return discovery.OnDetach(host);
    if (answer.has_surveyed()) *answer.mutable_surveyed() = Survey(host);
    for (int i = 0; i < answer.traced().peers_size(); ++i) {
      for (std::string& address : *answer.mutable_traced()->mutable_peers(i)->mutable_addresses()) {
        ++traced_;
        unanswered_ += address.empty() ? 1 : 0;
        edit_address(host, address);
      }
    }
    discovery.OnMessage(host, std::move(answer));
  }

  sim::Scenario scenario_;
  const Fabric fabric_;
  const sim::Network network_;
  sim::Agents agents_;
  absl::Time now_ = absl::UnixEpoch();
  std::set<HostId> in_run_;
  int traced_ = 0;
  int unanswered_ = 0;
  v1::Discovered found_;
  v1::FabricSpec spec_;
};

// Each switch, as all that is plugged into it. Made-up names do not show.
std::multiset<std::set<std::string>> Wiring(const v1::FabricSpec& spec) {
  const Fabric fabric(spec);
  std::map<std::string, std::set<std::string>> switches;
  for (const v1::CableSpec& cable : spec.cables()) {
    if (fabric.FindHost(cable.a().node()) != kNone) {
      switches[cable.z().node()].insert(absl::StrCat(cable.a().node(), " ", cable.a().port(), " ",
                                                     cable.z().node(), " ", cable.z().port()));
    } else if (spec.switch_addresses().empty()) {
      switches[cable.a().node()].insert(cable.a().ip() + " " + cable.z().ip());
      switches[cable.z().node()].insert(cable.z().ip() + " " + cable.a().ip());
    }
  }
  for (const v1::SwitchAddress& loopback : spec.switch_addresses())
    switches[loopback.name()].insert(loopback.ip());
  std::multiset<std::set<std::string>> wiring;
  for (const auto& [name, plugs] : switches) wiring.insert(plugs);
  return wiring;
}

std::vector<std::string> Selectors(const v1::HostSpec& host) {
  std::vector<std::string> selectors;
  for (const v1::PortSpec& port : host.ports())
    selectors.push_back(absl::StrCat(port.rail(), "=", port.selector()));
  return selectors;
}

MATCHER_P(HasNote, text, "") {
  return ExplainMatchResult(Contains(HasSubstr(text)), arg.notes(), result_listener);
}

TEST(DiscoverTest, ReproducesFabricsWhoseFilesThenPass) {
  const struct {
    const char* name;
    sim::Shape shape;
  } kCases[] = {
      {"two tiers", kTwoTier},
      {"two leaves", {.hosts = 8, .rails = 1, .hosts_per_leaf = 4, .spines = 4}},
      {"a leaf for each rail", {.hosts = 4, .rails = 4, .hosts_per_leaf = 4, .spines = 4}},
      {"parallel links",
       {.hosts = 16, .rails = 2, .hosts_per_leaf = 8, .spines = 2, .links_per_spine = 4}},
      {"three tiers", kThreeTier},
      {"a host on each leaf", {.hosts = 8, .rails = 4, .hosts_per_leaf = 1, .spines = 2}},
      {"loopbacks", {.hosts = 12, .rails = 2, .hosts_per_leaf = 4, .spines = 4, .loopbacks = true}},
      {"bonds", {.hosts = 8, .rails = 2, .hosts_per_leaf = 4, .spines = 4, .bond_members = 2}},
      {"one switch", {.hosts = 4, .rails = 2, .spines = 0}},
  };
  for (const auto& test : kCases) {
    SCOPED_TRACE(test.name);
    const v1::FabricSpec built = MadeFabric(test.shape);
    Site site(built);
    site.Discover();
    EXPECT_EQ(Wiring(site.spec()), Wiring(built)) << site.found().fabric_file();
    EXPECT_THAT(site.found().excluded_hosts(), IsEmpty());
    EXPECT_THAT(site.in_run(), IsEmpty());
    const v1::Report report = site.RunOnFiles();
    EXPECT_EQ(report.verdict(), "pass") << report.headline();
    EXPECT_EQ(report.coverage().uplinks().measured(), Fabric(built).uplinks().size());
  }
}

TEST(DiscoverTest, FindsEveryLinkOfALargeFabricWithinTheSwitchesLimits) {
  const v1::FabricSpec built = MadeFabric({.hosts = 128, .rails = 4});
  Site site(built);
  site.Discover();
  EXPECT_EQ(Wiring(site.spec()), Wiring(built));
  EXPECT_LT(site.share_unanswered(), 0.03);
}

TEST(DiscoverTest, SlowsDownForStrictSwitches) {
  sim::Shape shape = kTwoTier;
  shape.more_keys = "icmp_replies_per_second: 10\n";
  Site site(MadeFabric(shape));
  site.Discover();
  EXPECT_EQ(Wiring(site.spec()), Wiring(MadeFabric(shape)));
}

TEST(DiscoverTest, AFaultyUplinkIsNamedByARunOnTheFiles) {
  Site site(MadeFabric(kTwoTier), R"({part: "uplink:leaf002/swp6", fault: slow, factor: 0.5})");
  site.Discover();
  EXPECT_THAT(Findings(site.RunOnFiles()),
              ElementsAre(HasSubstr("low_bandwidth uplink:leaf002/at-198.18.")));
}

TEST(DiscoverTest, SaysWhichLeafHasFewerUplinks) {
  for (const char* fault : {"down", "blackhole"}) {
    Site site(MadeFabric(kTwoTier),
              absl::StrCat(R"({part: "uplink:leaf002/swp6", fault: )", fault, "}"));
    site.Discover();
    EXPECT_EQ(Fabric(site.spec()).uplinks().size(), 23) << fault;
    EXPECT_THAT(site.found(), HasNote("Fewer uplinks answered on leaf002 than the 4"));
  }
}

TEST(DiscoverTest, SeesPastADeadSpineOfAnotherPod) {
  for (int spine = 1; spine <= 4; ++spine) {
    sim::Shape shape = kThreeTier;
    shape.spines = 2;
    Site site(MadeFabric(shape),
              absl::StrCat(R"({part: "switch:spine0)", spine, R"(", fault: blackhole})"));
    site.Discover();
    EXPECT_THAT(site.found(), HasNote("Fewer uplinks answered")) << spine;
  }
}

TEST(DiscoverTest, RecognisesAdaptiveRouting) {
  sim::Shape shape = kTwoTier;
  shape.more_keys = "load_balancing: adaptive\n";
  Site site(MadeFabric(shape));
  site.Discover();
  EXPECT_TRUE(site.spec().adaptive_routing());
  const v1::Report report = site.RunOnFiles();
  EXPECT_EQ(report.verdict(), "pass");
  EXPECT_EQ(report.grouped_uplinks_size(), 24);
}

TEST(DiscoverTest, LeavesUplinksUncoveredIfTheAnswersDoNotShowThem) {
  const struct {
    const char* name;
    sim::Shape shape;
    const char* answer;
  } kCases[] = {
      {"silence", kTwoTier, ""},
      {"silence, with a leaf for each rail", {.hosts = 4, .rails = 2, .spines = 2}, ""},
      {"one address for all", kTwoTier, "198.18.0.1"},
      {"no address", kTwoTier, "=1+1"},
  };
  for (const auto& test : kCases) {
    SCOPED_TRACE(test.name);
    Site site(MadeFabric(test.shape));
    site.edit_address = [&](HostId, std::string& address) {
      if (!address.empty()) address = test.answer;
    };
    site.Discover();
    EXPECT_THAT(site.found(), HasNote("The uplinks could not be discovered"));
    EXPECT_THAT(site.spec().plane_of_rail(), ElementsAre(0, 0));
    EXPECT_THAT(site.RunOnFiles().notes(), Contains(HasSubstr("Uplinks were not covered")));
  }
}

TEST(DiscoverTest, DistrustsLeavesThatAnswerFromTheWayOut) {
  std::vector<TracedPath> paths;
  for (int flow = 0; flow < 400; ++flow) {
    const int from = flow % 2;
    const int ports = flow / 2 % 8;
    paths.push_back({from,
                     1 - from,
                     PairKey(from, ports),
                     {absl::StrCat("10.0.", from, ".", 2 * (Mix(flow, 0) % 4)),
                      absl::StrCat("10.0.", 1 - from, ".", 2 * (ports % 4) + 1)}});
  }
  EXPECT_THAT(InferSwitches(2, paths).status().ToString(), HasSubstr("use_inbound_ifaddr"));
}

TEST(DiscoverTest, PairsTheEndsOfLinksInAnyUsualSubnet) {
  for (const auto& [spine, leaf] :
       {std::pair("10.0.#.1", "10.0.#.2"), {"fd00:#::a", "fd00:#::1b"}}) {
    const auto address = [](const char* form, int link) {
      return absl::StrReplaceAll(form, {{"#", absl::StrCat(link)}});
    };
    const SwitchGraph graph = InferSwitches(2, {{0, 1, 0, {address(spine, 1), address(leaf, 2)}},
                                                {1, 0, 1, {address(spine, 2), address(leaf, 1)}}})
                                  .value();
    ASSERT_EQ(graph.links.size(), 2);
    EXPECT_EQ(graph.nodes.size(), 3);
    EXPECT_EQ(graph.links[0].lower_address, address(leaf, 1));
    EXPECT_EQ(graph.links[0].upper_address, address(spine, 1));
  }
}

TEST(DiscoverTest, WritesPlanesForRailsThatCannotReachEachOther) {
  v1::FabricSpec built = MadeFabric(kTwoTier);
  for (v1::CableSpec& cable : *built.mutable_cables()) {
    if (cable.a().node() >= "leaf004") cable.mutable_z()->mutable_node()->append("b");
  }
  Site site(built);
  site.Discover();
  EXPECT_THAT(site.spec().plane_of_rail(), ElementsAre(0, 1));
  EXPECT_EQ(Wiring(site.spec()), Wiring(built));
  EXPECT_EQ(site.RunOnFiles().verdict(), "pass");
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

// The lines that Slurm reads.
std::vector<std::string> Directives(const std::string& text) {
  std::vector<std::string> lines = absl::StrSplit(text, '\n', absl::SkipEmpty());
  std::erase_if(lines, [](const std::string& line) { return line.starts_with('#'); });
  return lines;
}

std::string SlurmOf(const sim::Shape& shape) {
  return TopologyOfPlan(MadeFabric(shape), v1::TopologyRequest::FORMAT_SLURM).value();
}

TEST(TopologyTest, SlurmGetsATreeOfBlocks) {
  EXPECT_THAT(Directives(SlurmOf({.hosts = 4, .rails = 2, .spines = 0})),
              ElementsAre("SwitchName=block1 Nodes=gpu[001-004]"));
  EXPECT_THAT(
      Directives(SlurmOf(kTwoTier)),
      ElementsAre("SwitchName=block1 Nodes=gpu[001-004]", "SwitchName=block2 Nodes=gpu[005-008]",
                  "SwitchName=block3 Nodes=gpu[009-012]", "SwitchName=fabric Switches=block[1-3]"));
  EXPECT_THAT(
      Directives(SlurmOf(kThreeTier)),
      ElementsAre("SwitchName=block1 Nodes=gpu[001-004]", "SwitchName=block2 Nodes=gpu[005-008]",
                  "SwitchName=block3 Nodes=gpu[009-012]", "SwitchName=block4 Nodes=gpu[013-016]",
                  "SwitchName=pod1 Switches=block[1-2]", "SwitchName=pod2 Switches=block[3-4]",
                  "SwitchName=fabric Switches=pod[1-2]"));
  EXPECT_THAT(SlurmOf(kTwoTier),
              AllOf(HasSubstr("PLANNED"), HasSubstr("Unverified: gpu[001-004]")));
}

// gpu001's first cable is where that of gpu005 should be, and gpu005 has no agent.
sim::Result RunMiswired() {
  sim::Scenario scenario =
      ScenarioOf(MadeFabric(kTwoTier), R"({part: "host:gpu005", fault: down})");
  scenario.told = scenario.built;
  scenario.built.mutable_cables(0)->mutable_z()->Swap(
      scenario.built.mutable_cables(8)->mutable_z());
  return sim::Simulate(scenario).value();
}

TEST(TopologyTest, LldpCorrectsThePlanAndTheRestIsLabelled) {
  const sim::Result run = RunMiswired();
  const v1::RunRecord record = run.store->LoadRecord(run.run).value();
  const std::string slurm =
      TopologyOfRun(record, run.report, v1::TopologyRequest::FORMAT_SLURM).value();
  EXPECT_THAT(slurm, AllOf(HasSubstr(run.report.run()), HasSubstr("SIMULATED"),
                           HasSubstr("LLDP confirmed 21 of 24 host cables; 1 found elsewhere and "
                                     "corrected; 2 not heard"),
                           HasSubstr("# On leaf[002,004]\nSwitchName=block1 Nodes=gpu001\n"),
                           HasSubstr("# Unverified: gpu005\n")));

  const std::string dot =
      TopologyOfRun(record, run.report, v1::TopologyRequest::FORMAT_DOT).value();
  EXPECT_THAT(dot, HasSubstr("corrected: planned to leaf001 swp1"));
  const TempFolder folder;
  folder.Write("topology.dot", dot);
  const v1::FabricSpec read =
      LoadFabricFile(folder.Write("fabric.yaml",
                                  "hosts: gpu[001-012]\nrails: [mlx5_0, mlx5_1]\nlink_speed: 400G\n"
                                  "cabling: topology.dot\n"))
          .value();
  ASSERT_EQ(read.cables_size(), 48);
  EXPECT_EQ(read.cables(0).z().DebugString(), record.fabric().cables(8).z().DebugString());
  EXPECT_EQ(read.cables(8).z().port(), "unknown9");
  EXPECT_EQ(read.cables(47).z().ip(), record.fabric().cables(47).z().ip());
}

TEST(TopologyTest, SaysWhyThereIsNothingToExport) {
  const auto format = v1::TopologyRequest::FORMAT_SLURM;
  const std::string pair = "hosts: gpu[1-2]\nrails: [mlx5_0]\nlink_speed: 400G";
  EXPECT_THAT(TopologyOfPlan(FabricFrom(pair), format).status().ToString(),
              HasSubstr("no cabling"));
  EXPECT_THAT(
      TopologyOfPlan(FabricFrom(pair, "a_node,a_port,z_node,z_port\ngpu1,rail0,gpu2,rail0"), format)
          .status()
          .ToString(),
      HasSubstr("back to back"));
  EXPECT_THAT(TopologyOfRun({}, {}, format).status().ToString(), HasSubstr("has not surveyed"));
}

}  // namespace
}  // namespace railcheck
