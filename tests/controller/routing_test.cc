// Switches that route, and answer traces, in other ways than the fabric file says.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "controller/diagnosis/routing_experiments.h"
#include "controller/topology/scope.h"
#include "tests/controller/site.h"

namespace railcheck {

namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::MatchesRegex;
using Routing = sim::SwitchKind::Routing;
using Replies = sim::SwitchKind::Replies;

// leaf002's swp9 to swp16 lead to spine01 to spine08. Without addresses in the sheet, swp11 answers
// from 198.19.0.20 at the spine.
sim::Shape Leaves(bool addresses = true, const std::string& more_keys = "") {
  return {.hosts = 32,
          .rails = 2,
          .hosts_per_leaf = 8,
          .spines = 8,
          .addresses = addresses,
          .more_keys = more_keys};
}

// Three pods, since with two a core's links are only ever crossed together.
sim::Shape Tiers(bool addresses) {
  return {.hosts = 24,
          .rails = 2,
          .hosts_per_leaf = 4,
          .spines = 4,
          .leaves_per_pod = 4,
          .cores_per_spine = 4,
          .addresses = addresses};
}

constexpr char kLossyUplink[] = "{part: 'uplink:leaf002/swp11', fault: loss, rate: 0.02}";
constexpr char kDeadUplink[] = "{part: 'uplink:leaf002/swp11', fault: down}";

v1::Report RunWith(const sim::SwitchKind& switches, const sim::Shape& shape,
                   const std::string& faults = "", const std::string& profile = "quick") {
  sim::Scenario scenario = ScenarioOf(MadeFabric(shape), faults, profile);
  scenario.switches = switches;
  return RunOf(scenario);
}

TEST(Routing, IsFoundByExperimentWhateverTheFileSays) {
  for (const char* hint : {"", "load_balancing: adaptive"}) {
    for (const auto& [routing, found] : {std::pair(Routing::kEcmp, "ecmp"),
                                         {Routing::kQueuePair, "queue_pair"},
                                         {Routing::kFlowlet, "adaptive"},
                                         {Routing::kSpray, "adaptive"}}) {
      const v1::Report report = RunWith({routing}, Leaves(true, hint));
      const bool pins = routing <= Routing::kQueuePair;
      EXPECT_EQ(report.load_balancing(), found);
      EXPECT_THAT(Findings(report), IsEmpty()) << SummaryText(report);
      EXPECT_EQ(report.verdict(), pins ? "pass" : "incomplete");
      EXPECT_EQ(report.coverage().uplinks().measured(), pins ? 64 : 0);
    }
  }
}

TEST(Routing, ThatReordersIsFoundWithoutTracesOrCabling) {
  sim::Scenario scenario = ScenarioOf(MadeFabric(Leaves()), "", "acceptance");
  scenario.switches = {Routing::kSpray, Replies::kNone};
  EXPECT_THAT(Findings(RunOf(scenario)), IsEmpty());
  scenario.told = FabricFrom("hosts: gpu[001-032]\nrails: [mlx5_0, mlx5_1]\nlink_speed: 400G");
  const v1::Report report = RunOf(scenario);
  EXPECT_EQ(report.load_balancing(), "adaptive");
  EXPECT_THAT(Findings(report), IsEmpty()) << SummaryText(report);
}

TEST(Routing, IsNotMistakenForLossOnEveryPath) {
  const sim::Shape one_spine = {.hosts = 8,
                                .rails = 1,
                                .hosts_per_leaf = 4,
                                .spines = 1,
                                .links_per_spine = 4,
                                .more_keys = "skip_checks: [uplinks.each]"};
  for (const char* rate : {"1e-4", "1e-3", "1e-2"}) {
    const v1::Report report =
        RunWith({Routing::kEcmp, Replies::kNone}, one_spine,
                absl::StrCat("{part: 'switch:spine01', fault: loss, rate: ", rate, "}"));
    EXPECT_EQ(report.verdict(), "fail") << SummaryText(report);
    EXPECT_FALSE(report.has_load_balancing());
  }
}

TEST(Routing, ThatCannotBeTracedChargesALeafsLossToNoOtherAsSlowness) {
  sim::Shape shape = Leaves(false);
  shape.spines = 4;
  shape.links_per_spine = 2;
  for (uint64_t seed = 1; seed <= 24; ++seed) {
    sim::Scenario scenario =
        ScenarioOf(MadeFabric(shape),
                   "{part: 'uplink:leaf004/swp11', fault: mtu, bytes: 1500, direction: up}");
    scenario.switches.replies = Replies::kNone;
    scenario.seed = seed == 1 ? 808864184 : seed;
    EXPECT_THAT(Findings(RunOf(scenario)), ElementsAre(HasSubstr("switch:leaf004"))) << seed;
  }
}

TEST(Routing, IsNotTakenForHashedWhereAFaultHalvesTheLoad) {
  const v1::Report report =
      RunWith({Routing::kFlowlet}, {.hosts = 4, .rails = 1, .hosts_per_leaf = 2, .spines = 2},
              "{part: 'port:gpu001/0', fault: slow, factor: 0.1}");
  EXPECT_NE(report.load_balancing(), "ecmp");
  EXPECT_EQ(report.coverage().uplinks().measured(), 0);
}

TEST(Routing, ThatCannotBeTriedProvesNoLinkUnlessTheFileVouchesForIt) {
  sim::Shape shape = {.hosts = 4, .rails = 1, .hosts_per_leaf = 1, .spines = 2};
  const v1::Report report = RunWith({}, shape);
  EXPECT_EQ(report.verdict(), "incomplete");
  EXPECT_THAT(report.gaps(), ElementsAre(HasSubstr("say `load_balancing: ecmp`")));
  shape.more_keys = "load_balancing: ecmp";
  ExpectClean(RunWith({}, shape));
}

TEST(Routing, IsFoundOnThreeLeavesOfTwoHosts) {
  sim::Scenario scenario =
      ScenarioOf(MadeFabric({.hosts = 6, .rails = 1, .hosts_per_leaf = 2, .spines = 2}), "");
  for (scenario.seed = 1; scenario.seed <= 100; ++scenario.seed)
    EXPECT_EQ(RunOf(scenario).load_balancing(), "ecmp") << scenario.seed;
}

TEST(Routing, OfTheOddLeafOutIsTriedToo) {
  for (const char* leaf : {"leaf001", "leaf002", "leaf003"}) {
    const v1::Report report = RunWith({.routing = Routing::kFlowlet, .only_adaptive = {leaf}},
                                      {.hosts = 6, .rails = 1, .hosts_per_leaf = 2, .spines = 2});
    EXPECT_EQ(report.load_balancing(), "mixed") << leaf;
    EXPECT_EQ(report.coverage().uplinks().measured(), 4) << leaf;
  }
}

TEST(Routing, OfOneLeafShowsInItsOwnTraces) {
  const Fabric fabric(MadeFabric({.hosts = 64, .rails = 2, .hosts_per_leaf = 4, .spines = 4}));
  const RoutingExperiments experiments(fabric, Scope::Select(fabric, "", "")->AllPorts(), 1);
  for (const PortId port : {0, 127}) {
    std::vector<Trace> first;
    std::vector<Trace> second;
    for (const FlowKey& key : experiments.KeysToRepeat(fabric, 0)) {
      first.push_back({key, {"a", ""}});
      second.push_back(
          {key, {fabric.port(key.src).leaf == fabric.port(port).leaf ? "b" : "a", ""}});
    }
    EXPECT_THAT(RoutingExperiments::Differing(fabric, first, first), IsEmpty());
    EXPECT_THAT(RoutingExperiments::Differing(fabric, first, second),
                ElementsAre(fabric.node(fabric.port(port).leaf).name));
  }
}

TEST(Routing, IsFoundLeafByLeaf) {
  for (const Routing routing : {Routing::kFlowlet, Routing::kSpray}) {
    for (const bool addresses : {true, false}) {
      const sim::SwitchKind switches = {.routing = routing, .only_adaptive = {"leaf003"}};
      const v1::Report report = RunWith(switches, Leaves(addresses), "", "acceptance");
      SCOPED_TRACE(SummaryText(report));
      EXPECT_EQ(report.load_balancing(), "mixed");
      EXPECT_THAT(Findings(report), IsEmpty());
      EXPECT_EQ(report.coverage().uplinks().measured(), 56);
      EXPECT_EQ(report.coverage().uplinks().group_only(), 8);
      EXPECT_THAT(report.gaps(), ElementsAre(HasSubstr("keep to one link at leaf003,")));
    }
  }
}

TEST(Routing, OfOneLeafLeavesEachFaultWhereItIs) {
  std::vector<bool> named;
  for (uint64_t seed = 1; seed <= 24; ++seed) {
    for (const char* fault :
         {"down", "blackhole", "mtu, bytes: 1500", "loss, rate: 0.02", "slow, factor: 0.3"}) {
      const std::string leaf = absl::StrCat("leaf00", 1 + seed % 4);
      const std::string uplink = absl::StrCat("uplink:", leaf, "/swp11");
      sim::Scenario scenario = ScenarioOf(
          MadeFabric(Leaves()), absl::StrCat("{part: '", uplink, "', fault: ", fault, "}"));
      scenario.switches = {.routing = seed % 8 < 4 ? Routing::kFlowlet : Routing::kSpray,
                           .only_adaptive = {"leaf003"}};
      scenario.seed = seed;
      const v1::Report report = RunOf(scenario);
      // A leaf whose own experiment met the bad link has not shown that it hashes.
      ASSERT_THAT(Findings(report),
                  ElementsAre(testing::AnyOf(HasSubstr(uplink), HasSubstr("switch:" + leaf))))
          << seed << " " << fault << SummaryText(report);
      if (leaf != "leaf003")
        named.push_back(std::ranges::count(report.findings(0).suspects(), uplink) > 0);
    }
  }
  EXPECT_GT(std::ranges::count(named, true), 0.9 * named.size());
}

TEST(Routing, OfALeafHoldsForAllWhereTheSpinesChooseToo) {
  sim::Shape shape = Leaves();
  shape.spines = 4;
  shape.links_per_spine = 2;
  const v1::Report report =
      RunWith({.routing = Routing::kFlowlet, .only_adaptive = {"leaf003"}}, shape);
  EXPECT_EQ(report.load_balancing(), "adaptive");
  EXPECT_EQ(report.coverage().uplinks().measured(), 0);
}

TEST(Routing, ThatIsAdaptiveBlamesNoLeafForAPartnerThatWasNeverFilled) {
  sim::Scenario scenario =
      ScenarioOf(MadeFabric(Leaves(true, "load_balancing: adaptive")),
                 "{part: 'uplink:leaf006/swp11', fault: down}, "
                 "{part: 'port:gpu016/1', fault: loss, rate: 2.35322e-05}, "
                 "{part: 'uplink:leaf008/swp14', fault: delay, time: 56us}, "
                 "{part: 'port:gpu012/0', fault: flap}, {part: 'port:gpu014/1', fault: flap}, "
                 "{part: 'port:gpu020/1', fault: crc_errors}, "
                 "{part: 'port:gpu015/0', fault: swap, with: 'port:gpu023/1'}");
  for (uint64_t seed = 1; seed <= 12; ++seed) {
    scenario.seed = seed == 1 ? 453257430 : seed;
    for (const std::string& finding : Findings(RunOf(scenario))) {
      if (finding.starts_with("low_bandwidth")) {
        EXPECT_THAT(finding, HasSubstr("switch:leaf006")) << seed;
      }
    }
  }
}

TEST(Routing, ThatIsAdaptiveClearsNoPortOfALossyLeaf) {
  sim::Scenario scenario = ScenarioOf(MadeFabric(Leaves(true, "load_balancing: adaptive")),
                                      "{part: 'switch:leaf001', fault: loss, rate: 7e-5}");
  for (uint64_t seed = 1; seed <= 12; ++seed) {
    scenario.seed = seed;
    EXPECT_THAT(Findings(RunOf(scenario)), ElementsAre("packet_loss switch:leaf001")) << seed;
  }
}

// At these rates only some flows show the loss, so a good partner fails beside the bad leaf, and
// the bad one passes beside others.
TEST(Routing, ThatHidesLinksChargesALeafsOccasionalLossToNoPartner) {
  for (const auto& [switches, rate] : {std::pair(sim::SwitchKind{Routing::kSpray}, "3e-4"),
                                       {{Routing::kEcmp, Replies::kNone}, "6e-8"}}) {
    sim::Scenario scenario =
        ScenarioOf(MadeFabric({.hosts = 6, .rails = 2, .hosts_per_leaf = 3, .spines = 3}),
                   absl::StrCat("{part: 'uplink:leaf002/swp4', fault: loss, rate: ", rate, "}"));
    scenario.switches = switches;
    int named = 0;
    for (scenario.seed = 1; scenario.seed <= 100; ++scenario.seed) {
      const v1::Report report = RunOf(scenario);
      for (const auto& finding : report.findings()) {
        if (finding.severity() != "fail") continue;
        EXPECT_THAT(finding.suspects(), ElementsAre("switch:leaf002")) << scenario.seed;
        ++named;
      }
    }
    EXPECT_GT(named, 80) << rate;
  }
}

TEST(Traces, ReachNoNic) {
  for (const bool addresses : {false, true}) {
    for (const char* tunnels : {"", "tenants: {red: 'gpu[001-032]'}"}) {
      sim::Scenario scenario = ScenarioOf(MadeFabric(Leaves(addresses, tunnels)), "");
      scenario.switches.routing = Routing::kQueuePair;
      EXPECT_EQ(sim::Simulate(scenario).value().traces_at_nics, 0) << addresses << tunnels;
    }
  }
}

TEST(Traces, ReachNoNicInTheOnePlaneThatHasTunnelsAndStillProveTheOther) {
  sim::Scenario scenario = ScenarioOf(MadeFabric(Leaves(true, "planes: [[0], [1]]")), kLossyUplink);
  scenario.switches.tunnelled_planes = {1};
  const sim::Result result = sim::Simulate(scenario).value();
  EXPECT_EQ(result.traces_at_nics, 0);
  EXPECT_THAT(Findings(result.report), ElementsAre("packet_loss uplink:leaf002/swp11"));
  EXPECT_EQ(result.report.coverage().uplinks().group_only(), 32);
}

TEST(Traces, ReachNoNicWhereNoScoutCouldBeSent) {
  sim::Scenario scenario =
      ScenarioOf(MadeFabric(Leaves(true, "tenants: {red: 'gpu[001-032]'}")), "");
  std::optional<uint32_t> first_pass;
  scenario.on_answer = [&](HostId, v1::AgentMessage& message) {
    if (!message.has_traced()) return;
    if (!first_pass) first_pass = message.traced().id();
    if (message.traced().id() > *first_pass + 1) return;  // The scouts ask two hops.
    for (v1::Traced::Peer& peer : *message.mutable_traced()->mutable_peers()) {
      peer.clear_addresses();
      peer.set_error("no socket");
    }
  };
  EXPECT_EQ(sim::Simulate(scenario).value().traces_at_nics, 0);
  EXPECT_TRUE(first_pass);
}

TEST(LinuxAnswers, PinNoFlowToAWrongLink) {
  for (uint64_t seed = 1; seed <= 6; ++seed) {
    for (const sim::Shape& shape :
         {Leaves(), {.hosts = 6, .rails = 2, .hosts_per_leaf = 3, .spines = 3}}) {
      const std::string part = shape.hosts == 6 ? "uplink:leaf002/swp5" : "uplink:leaf002/swp11";
      for (const bool faulty : {false, true}) {
        SCOPED_TRACE(absl::StrCat("seed ", seed, ", ", shape.hosts, " hosts"));
        sim::Scenario scenario =
            ScenarioOf(MadeFabric(shape),
                       faulty ? absl::StrCat("{part: '", part, "', fault: loss, rate: 0.02}") : "");
        scenario.switches.replies = Replies::kLinux;
        scenario.seed = seed;
        const v1::Report report = RunOf(scenario);
        EXPECT_EQ(report.load_balancing(), "ecmp");
        faulty ? ExpectOnlyFailure(report, "packet_loss " + part) : ExpectClean(report);
      }
    }
  }
}

TEST(SprayingByEce, ProvesLinksWithoutItAndRunsTheWorkloadsWithIt) {
  const auto bisection = [](Routing routing) {
    return RunWith({routing}, Leaves(true, "profiles: {job: [{pattern: bisection}]}"), "", "job");
  };
  const v1::Report sprayed = bisection(Routing::kEce);
  const v1::Report hashed = bisection(Routing::kEcmp);
  EXPECT_THAT(sprayed.notes(), Contains(HasSubstr("use ECE")));
  EXPECT_THAT(hashed.notes(), testing::Not(Contains(HasSubstr("use ECE"))));
  // Sprayed flows do not collide.
  EXPECT_GT(sprayed.workloads(0).figures().at("ecmp_share"),
            1.2 * hashed.workloads(0).figures().at("ecmp_share"));

  const v1::Report report = RunWith({Routing::kEce}, Leaves(), "", "acceptance");
  ExpectClean(report);
  EXPECT_EQ(report.coverage().uplinks().measured(), 64);
  ExpectOnlyFailure(RunWith({Routing::kEce}, Leaves(), kLossyUplink, "acceptance"),
                    "packet_loss uplink:leaf002/swp11");
}

TEST(QueuePairHashing, NamesTheLossyUplink) {
  ExpectOnlyFailure(RunWith({Routing::kQueuePair}, Leaves(), kLossyUplink),
                    "packet_loss uplink:leaf002/swp11");
  ExpectOnlyFailure(RunWith({Routing::kQueuePair}, Tiers(true),
                            "{part: 'uplink:spine02/swp6', fault: loss, rate: 1e-3}"),
                    "packet_loss uplink:spine02/swp6");
}

TEST(QueuePairHashing, BlamesNoOtherUplinkForRareLoss) {
  const sim::Shape pod = {.hosts = 16, .rails = 2, .hosts_per_leaf = 8, .spines = 4};
  ExpectOnlyFailure(
      RunWith({Routing::kQueuePair}, pod, "{part: 'uplink:leaf001/swp11', fault: loss, rate: 1e-4}",
              "acceptance"),
      "packet_loss uplink:leaf001/swp11");
}

TEST(QueuePairHashing, PassesAHealthyHandover) {
  ExpectClean(
      RunWith({Routing::kQueuePair}, Leaves(true, "expect: {firmware: '*'}"), "", "handover"));
}

TEST(LearnedLinks, AreProvedOneByOne) {
  for (const sim::Shape& shape : {Leaves(false), Tiers(false)}) {
    for (const Replies replies : {Replies::kLink, Replies::kLoopback}) {
      const v1::Report report = RunWith({Routing::kEcmp, replies}, shape);
      ExpectClean(report);
      EXPECT_EQ(report.coverage().uplinks().measured(), shape.leaves_per_pod == 0 ? 64 : 96);
      EXPECT_THAT(report.notes(), Contains(HasSubstr("uplink:LEAF/at-ADDRESS")));
    }
  }
}

TEST(LearnedLinks, AreNamedByWhatAnswers) {
  ExpectOnlyFailure(RunWith({}, Leaves(false), kLossyUplink),
                    "packet_loss uplink:leaf002/at-198.19.0.20");
}

TEST(LearnedLinks, AreCountedAgainstTheSheet) {
  ExpectOnlyFailure(RunWith({}, Leaves(false), kDeadUplink),
                    "unreachable uplink:leaf002/unanswered-1");
}

TEST(LearnedLinks, EndAFaultThoughTheRepairRenamesThem) {
  Site site(Leaves(false));
  ASSERT_EQ(site.Run("quick", kDeadUplink).verdict(), "fail");
  ExpectOnlyFailure(site.Retest(kDeadUplink), "unreachable uplink:leaf002/unanswered-1");
  const v1::Report report = site.Retest();
  ExpectClean(report);
  EXPECT_THAT(report.earlier_runs(1).fixed(0).suspects(),
              ElementsAre("uplink:leaf002/unanswered-1"));
}

TEST(LearnedLinks, KeepAFaultThatOnlyTheirGroupWasRetestedFor) {
  Site site(Leaves(false, "skip_checks: [uplinks.each]"));
  ASSERT_EQ(site.Run("quick", kLossyUplink).verdict(), "fail");
  sim::Scenario retest = site.PlanRetest();
  retest.switches.replies = Replies::kNone;
  ExpectOnlyFailure(RunOf(retest), "packet_loss uplink:leaf002/at-198.19.0.20");
}

TEST(LearnedLinks, CanBeWaived) {
  sim::Scenario scenario = ScenarioOf(MadeFabric(Leaves(false)), kLossyUplink);
  AddWaiver(scenario, "uplink:leaf002/at-198.19.0.20", "packet_loss");
  EXPECT_EQ(RunOf(scenario).verdict(), "pass");
}

TEST(UnknownAddress, OnOneOfTwoParallelCablesIsNoDeadLink) {
  for (uint64_t seed = 1; seed <= 5; ++seed) {
    sim::Scenario scenario = ScenarioOf(
        MadeFabric(
            {.hosts = 32, .rails = 1, .hosts_per_leaf = 8, .spines = 4, .links_per_spine = 2}),
        "");
    scenario.seed = seed;
    scenario.told = scenario.built;
    v1::CableSpec& cable = *scenario.told->mutable_cables()->rbegin();
    cable.mutable_a()->clear_ip();
    cable.mutable_z()->clear_ip();
    const v1::Report report = RunOf(scenario);
    EXPECT_THAT(Findings(report), IsEmpty()) << SummaryText(report);
  }
}

TEST(CrossedUplinks, AreMiswired) {
  for (const std::string other : {"uplink:leaf002/swp12", "uplink:leaf003/swp12"}) {
    const std::string swap =
        absl::StrCat("{part: 'uplink:leaf002/swp11', fault: swap, with: '", other, "'}");
    ExpectOnlyFailure(RunWith({}, Leaves(), swap), "miswired uplink:leaf002/swp11," + other);
  }
}

TEST(CrossedUplinks, ShowWithoutAddressesWhereTwoLeadToOneSpine) {
  const v1::Report report =
      RunWith({}, Leaves(false),
              "{part: 'uplink:leaf002/swp11', fault: swap, with: 'uplink:leaf003/swp12'}");
  EXPECT_THAT(
      Findings(report),
      ElementsAre(MatchesRegex("miswired .*leaf002/at-198.19.0.20.*leaf003/at-198.19.0.38.*")))
      << SummaryText(report);
}

}  // namespace

}  // namespace railcheck
