// What discovery makes of traced paths: the uplinks, and the planes.

#include <gmock/gmock.h>

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/controller/discovery_site.h"

namespace railcheck {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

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
    if (test.shape.hosts_per_leaf == 1) {
      EXPECT_THAT(report.gaps(),
                  testing::ElementsAre(testing::HasSubstr("say `load_balancing: ecmp`")));
      continue;
    }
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
  EXPECT_EQ(report.verdict(), "incomplete");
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

sim::Shape WithAccess(sim::Shape shape) {
  shape.more_keys =
      "load_balancing: adaptive\nswitch_access: [{switches: '*', protocol: gnmi, platform: eos, "
      "credentials: "
      "\"it's.yaml\"}]";
  return shape;
}

std::set<std::string> UplinkRows(const v1::FabricSpec& spec) {
  const Fabric fabric(spec);
  std::set<std::string> rows;
  for (const Uplink& uplink : fabric.uplinks())
    rows.insert(absl::StrCat(fabric.node(uplink.lower).name, " ", uplink.lower_port, " ",
                             fabric.node(uplink.upper).name, " ", uplink.upper_port));
  return rows;
}

TEST(DiscoverBySwitches, WritesTheRealNamesAndKeepsTheAccess) {
  for (const sim::Shape& shape : {kTwoTier, kThreeTier}) {
    const v1::FabricSpec built = MadeFabric(WithAccess(shape));
    Site site(built);
    site.Discover();
    EXPECT_EQ(UplinkRows(site.spec()), UplinkRows(built));
    EXPECT_EQ(site.spec().switch_access(0).DebugString(), built.switch_access(0).DebugString());
  }
}

TEST(DiscoverBySwitches, HandsNoCommunityToANeighbourThatNoEntryNames) {
  sim::Shape shape = kTwoTier;
  shape.more_keys = "switch_access: [{protocol: snmp}]";
  Site site(MadeFabric(shape));
  site.Discover();
  EXPECT_THAT(site.found(), HasNote("not named under `switches`"));
}

TEST(DiscoverBySwitches, TracesWhereALeafCannotBeRead) {
  Site site(MadeFabric(WithAccess(kTwoTier)), "{part: 'switch:leaf002', fault: unreadable}");
  site.Discover();
  EXPECT_THAT(site.found(), HasNote("leaf002 could not be read"));
  EXPECT_THAT(site.found().cabling_file(), testing::HasSubstr("traced-spine1"));
}

}  // namespace

}  // namespace railcheck
